"""Checks for attributes, object classes and companion classes that must be present or absent."""

from collections.abc import Iterator, Sequence
from typing import Any

from glueman.checks.egi.groups import EntityGroup
from glueman.checks.egi.profile import PROFILE
from glueman.checks.egi.violations import Violation
from glueman.model.classes import CLASSES, Field, GlueClass, Link
from glueman.model.errors import add_article, quote_excerpt
from glueman.model.findings import Finding
from glueman.snapshot.snapshot import Snapshot

CODES_BY_PRESENCE = frozendict({"mandatory": "W034", "recommended": "I095", "undesirable": "W034"})
MISSING_CLASS_CODE = "E025"
_UNKNOWN_CLASS_CODE = "E021"
_EMPTY_VALUE_CODE = "W038"


def get_fields_with_presence(cls: GlueClass, presence: str) -> list[Field]:
    """Return the fields that the profile lists as `presence` for `cls` itself, ignoring its base classes.

    `presence` is "mandatory", "recommended" or "undesirable".
    """
    names: Any = PROFILE["presence"].get(cls.name, {}).get(presence, ())
    if names == "own attributes":
        names = cls.own_attributes
    return [cls.fields[name] for name in names]


def check_presence(group: EntityGroup) -> Iterator[Violation]:
    """Report the missing, undesirable and empty fields of `group`, and a missing base objectClass."""
    for cls in group.cls.lineage:
        yield from _check_class_fields(group, cls)
    for field in group.empty_fields:
        message = f"dropped: {field.name} is empty; set a value, or omit the attribute"
        yield Violation(_EMPTY_VALUE_CODE, message, field.name, group.entities, field)
    object_classes = group.object_classes
    if object_classes and group.cls.top not in object_classes:
        message = f"the entry lacks the objectClass GLUE2{group.cls.top.name}; add it"
        yield Violation(MISSING_CLASS_CODE, message, "objectClass", group.entities)


def _check_class_fields(group: EntityGroup, cls: GlueClass) -> Iterator[Violation]:
    """Check the fields that the profile lists for `cls`, which is the class of `group` or one of its base classes."""
    for presence, verb in (("mandatory", "requires"), ("recommended", "recommends")):
        for field in get_fields_with_presence(cls, presence):
            cause = _describe_absence(group, cls, field)
            if cause:
                message = f"{cause}; add it, as the profile {verb}"
                yield Violation(CODES_BY_PRESENCE[presence], message, field.name, group.entities)
    for field in get_fields_with_presence(cls, "undesirable"):
        if field.name in group.names_with_values:
            message = f"{field.name} is present; omit it, as the profile says that it should not be published"
            yield Violation(CODES_BY_PRESENCE["undesirable"], message, field.name, group.entities)


def _describe_absence(group: EntityGroup, cls: GlueClass, field: Field) -> str | None:
    """Return a message if `group` lacks `field`, or has that link only under a foreign key of another class."""
    if field.name not in group.input_names:
        return f"{field.name} is missing"
    if isinstance(field, Link) and not group.has_foreign_key(cls, field.name):
        return f"the entry lacks GLUE2{cls.name}{cls.get_link_target(field).name}ForeignKey"
    return None


def check_companion_classes(groups: Sequence[EntityGroup]) -> Iterator[Violation]:
    """Report each companion class that is absent from all `groups`, on the first entity that requires it."""
    for class_name, companion_names in PROFILE["companions"].items():
        cls = CLASSES[class_name]
        first_group = _find_first_group(groups, cls)
        if not first_group:
            continue
        for companion_name in companion_names:
            companion = CLASSES[companion_name]
            if not _find_first_group(groups, companion):
                message = (
                    f"no source has any {companion.name}; the profile requires one alongside {add_article(cls.name)}"
                )
                link_name = cls.find_links_to(companion)[0].name
                yield Violation(MISSING_CLASS_CODE, message, link_name, first_group.entities[:1])


def _find_first_group(groups: Sequence[EntityGroup], cls: GlueClass) -> EntityGroup | None:
    return next((group for group in groups if group.cls.is_a(cls)), None)


def check_foreign_entries(snapshot: Snapshot) -> Iterator[Finding]:
    """Report entries outside the model that are under o=glue, and groups without an ID.

    The profile does not apply to the data in other trees, such as GLUE 1.3 under o=grid.
    """
    for entry in snapshot.list_foreign_entries():
        object_classes = [value for name, value in entry.attributes if name == "objectClass"]
        if not entry.is_structural and entry.dn.endswith(",o=glue"):
            code = _UNKNOWN_CLASS_CODE
            quoted_classes = quote_excerpt(", ".join(object_classes))
            cause = f"has the objectClass {quoted_classes}, which is not in GLUE 2.0; move the entry out of o=glue"
        elif "glue2group" in map(str.lower, object_classes) and "GLUE2GroupID" not in dict(entry.attributes):
            code = CODES_BY_PRESENCE["mandatory"]
            cause = "lacks GLUE2GroupID; add it"
        else:
            continue
        message = f"{quote_excerpt(entry.dn, 200)} {cause}"
        yield Finding(code, message, entry.source, entry.line, private=entry.is_private)
