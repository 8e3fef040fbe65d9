"""The Query element: GLUEMan's extension with which a request selects a subset of the GLUE entities."""

import time
from typing import NamedTuple

from lxml import etree

from glueman.formats.bes.namespaces import GLUEMAN_NS
from glueman.formats.bes.soap import create_invalid_request_fault
from glueman.formats.xml.names import split_tag
from glueman.model.classes import get_entity_class
from glueman.model.entity import Entity
from glueman.model.errors import quote_excerpt
from glueman.model.limits import MAX_QUERY_SECONDS
from glueman.snapshot.conditions import parse_conditions
from glueman.snapshot.filters import select_entities
from glueman.snapshot.selection import Selection
from glueman.snapshot.snapshot import Snapshot

# Each query and each condition can cost a full scan of the snapshot.
MAX_QUERIES = 32
MAX_CONDITIONS = 64
MAX_CHARACTERS = 4096

_QUERY_TAG = f"{{{GLUEMAN_NS}}}Query"
_WHERE_TAG = f"{{{GLUEMAN_NS}}}Where"


class Query(NamedTuple):
    class_name: str
    conditions: tuple[str, ...]


def parse_queries(operation: etree._Element) -> tuple[Query, ...]:
    """Parse the Query children of `operation`, or raise SoapFault.

    Other extensions are ignored. An element that looks like a misspelt Query is rejected, because ignoring it would
    return all entities.
    """
    queries = []
    for element in operation.iterchildren(etree.Element):
        namespace, name = split_tag(str(element.tag))
        if namespace == GLUEMAN_NS or (name == "Query" and "class" in element.attrib):
            queries.append(_parse_query(element))
    condition_count = sum(len(query.conditions) for query in queries)
    if len(queries) > MAX_QUERIES or condition_count > MAX_CONDITIONS:
        raise create_invalid_request_fault(
            f"a request may contain at most {MAX_QUERIES} queries and {MAX_CONDITIONS} conditions"
        )
    return tuple(queries)


def _parse_query(element: etree._Element) -> Query:
    has_own_text = bool("".join(element.xpath("text()")).strip())
    if element.tag != _QUERY_TAG or element.keys() != ["class"] or has_own_text:
        raise create_invalid_request_fault(
            f'expected <Query xmlns="{GLUEMAN_NS}" class="CLASS"> with a Where element for each condition', "Query"
        )
    conditions = []
    for child in element.iterchildren(etree.Element):
        if child.tag != _WHERE_TAG or len(child):
            raise create_invalid_request_fault(
                f"a Query may contain only Where elements of {GLUEMAN_NS}, each with text only", str(child.tag)
            )
        conditions.append(child.text or "")
    class_name = element.get("class", "").strip()
    for text in (class_name, *conditions):
        if len(text) > MAX_CHARACTERS:
            raise create_invalid_request_fault(
                f"{quote_excerpt(text)} is longer than {MAX_CHARACTERS} characters", "Query"
            )
    return Query(class_name, tuple(conditions))


def apply_queries(snapshot: Snapshot, queries: tuple[Query, ...]) -> Snapshot:
    """Return the part of `snapshot` that matches any of `queries`, or all of it if there are none.

    Raise GluemanError if a query is invalid or times out.
    """
    if not queries:
        return snapshot
    # All queries are validated before any is evaluated.
    classes = [get_entity_class(query.class_name) for query in queries]
    deadline = time.monotonic() + MAX_QUERY_SECONDS
    filters = [parse_conditions(cls, query.conditions, deadline) for cls, query in zip(classes, queries)]
    entities: set[Entity] = set()
    for cls, condition in zip(classes, filters):
        entities.update(select_entities(snapshot, cls, condition))
    return Selection(snapshot, sorted(entities, key=lambda entity: entity.id))
