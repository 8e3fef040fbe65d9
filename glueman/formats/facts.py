"""Accessors for the reports and the job matcher, which derive their data from entities."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from glueman.model.classes import CLASSES, GlueClass
from glueman.model.entity import Entity
from glueman.model.values import Value, is_placeholder
from glueman.snapshot.snapshot import Snapshot

_find_links_between = cache(GlueClass.find_links_to)


def known(entity: Entity, name: str) -> Any:
    """Return the value of the single-valued attribute `name`, or None if it is absent or a placeholder."""
    for value in entity.values.get(name, ()):
        if not is_placeholder(value):
            return value
    return None


def get_common_value[T](values: Iterable[T]) -> T | None:
    """Return the value that all of `values` equal, or None if they differ or there are none."""
    distinct_values = set(values)
    return distinct_values.pop() if len(distinct_values) == 1 else None


def get_related(snapshot: Snapshot, entity: Entity, class_name: str) -> list[Entity]:
    """Return the published entities of the class `class_name` that are linked to `entity`."""
    cls = CLASSES[class_name]
    links = _find_links_between(entity.cls, cls)
    return [target for link in links for target in snapshot.get_linked(entity, link) if cls in target.cls.lineage]


def parse_vo(rule: Value) -> str | None:
    """Return the VO or FQAN in a policy's `rule`, "*" for the rule ALL, and None for any other kind of rule."""
    if rule == "ALL":
        return "*"
    match = re.fullmatch(r"(?i)(?:vo|fqan|voms):\s*/?(\S+)", str(rule))
    return match[1] if match else None


def get_host(url: str) -> str:
    """Return the host name in `url`, or `url` itself if it has none or is malformed."""
    try:
        return urlsplit(url).hostname or url
    except ValueError:
        return url
