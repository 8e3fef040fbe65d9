"""Generate the text of `glueman explain` from the model. The text is returned as lines without a final newline."""

import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from glueman.cli.terminal import Palette, get_terminal_width
from glueman.formats.table import format_table
from glueman.model.classes import CLASSES, EXTENSION, Attribute, Field, GlueClass, Link, find_class
from glueman.model.errors import GluemanError, add_article, format_suggestion
from glueman.model.findings import get_finding_codes, get_severity
from glueman.model.values import TYPES, UNIT_NAMES, ValueType
lazy from glueman.checks.egi.explanations import EGI_CODES, explain_egi_code

_MAX_PARAGRAPH_WIDTH = 100
_INDENT = "  "
_CARDINALITY_LABELS = frozendict(
    {"1": "required", "0..1": "optional", "*": "any number", "1..*": "one or more", "0..3": "up to three"}
)


def format_overview() -> Iterator[str]:
    """Yield the list of all classes and finding codes."""
    yield "Classes:"
    yield from _format_indented_table(("Name", "Meaning"), [(cls.name, cls.description) for cls in CLASSES.values()])
    yield "\nFindings:"
    yield _wrap_paragraph(", ".join(get_finding_codes()))
    yield "\nFindings of the EGI profile:"
    yield _wrap_paragraph(", ".join(EGI_CODES))


def explain_name(name: str) -> Iterable[str]:
    """Explain the class, finding code, field or type called `name`, in any case. Raise GluemanError if unknown."""
    cls = find_class(name)
    if cls:
        return _explain_class(cls)

    code = name.lower()
    if code in get_finding_codes():
        definition = get_finding_codes()[code]
        return [f"{code} ({definition['severity']})", _wrap_paragraph(definition["about"])]

    fields = _find_fields(name)
    if fields:
        sections = ["\n".join(_explain_field(owner, field)) for owner, field in fields]
        return ["\n\n".join(sections)]

    value_type = _find_type(name)
    if value_type:
        return [value_type.name, _wrap_paragraph(_describe_type(value_type))]

    # EGI codes are tested last, so that the other names do not import the EGI profile.
    egi_code = name.upper()
    if egi_code in EGI_CODES:
        heading = f"{egi_code} ({get_severity(egi_code)}, EGI profile)"
        return [heading, *map(_wrap_paragraph, explain_egi_code(egi_code))]

    raise GluemanError(f"unknown class, attribute or finding code {name}{_suggest_name(name)}")


def _find_fields(name: str) -> list[tuple[GlueClass, Field]]:
    """Return the fields that match `name`, which is CLASS.FIELD or FIELD, each with its class."""
    class_name, _, field_name = name.rpartition(".")
    owner = find_class(class_name)
    if owner:
        return [(owner, field) for field in owner.find_fields(field_name)]
    return [
        (cls, field)
        for cls in CLASSES.values()
        for field in cls.fields.values()
        if field.owner is cls and field.name.lower() == name.lower()
    ]


def _find_type(name: str) -> ValueType | None:
    # The GLUE 2.0 specification writes type names with the suffix "_t".
    type_name = name.lower().removesuffix("_t")
    return next((value_type for value_type in TYPES.values() if value_type.name.lower() == type_name), None)


def _suggest_name(name: str) -> str:
    """Return the hint for the unknown `name`."""
    default_hint = "; `glueman explain` lists the classes and codes"
    class_name, _, field_name = name.rpartition(".")
    owner = find_class(class_name)
    if owner:
        return format_suggestion(field_name, owner.fields, default_hint)
    field_names = [*cls.fields for cls in CLASSES.values()]
    candidates = [*CLASSES, *get_finding_codes(), *EGI_CODES, *field_names]
    return format_suggestion(class_name or field_name, candidates, default_hint)


def _explain_class(cls: GlueClass) -> Iterator[str]:
    lineage = " < ".join(ancestor.name for ancestor in reversed(cls.lineage))
    yield f"{lineage} (abstract)" if cls.is_abstract else lineage
    yield _wrap_paragraph(f"{cls.description}.")

    yield "\nAttributes:"
    attribute_rows = [_build_attribute_row(attribute) for attribute in cls.attributes.values()]
    yield from _format_indented_table(("Name", "Type", "Meaning"), attribute_rows)

    if cls.links:
        yield "\nLinks, which may be specified at either end:"
        link_rows = [
            (link.name, cls.get_link_target(link).name, _CARDINALITY_LABELS[link.cardinality])
            for link in cls.links.values()
        ]
        yield from _format_indented_table(("Name", "Target", "Count"), link_rows)
    yield from _format_sample_section(cls)


def _build_attribute_row(attribute: Attribute) -> tuple[str, str, str]:
    # The unit and the cardinality have no columns of their own, so that the table fits an 80-column terminal.
    unit = f" ({attribute.unit})" if attribute.unit else ""
    cardinality = "" if attribute.cardinality == "0..1" else f" [{_CARDINALITY_LABELS[attribute.cardinality]}]"
    return attribute.name, attribute.type.name + unit, attribute.description + cardinality


def _explain_field(cls: GlueClass, field: Field) -> Iterator[str]:
    yield f"{cls.name}.{field.name}"
    if isinstance(field, Link):
        description = f"A link: the ID of {add_article(cls.get_link_target(field).name)}."
        if field.reverse:
            description += f" The reverse link is {field.reverse.name}."
        yield _wrap_paragraph(description)
    elif isinstance(field, Attribute):
        yield _wrap_paragraph(f"{field.description}.")
        yield _wrap_paragraph(f"Type: {field.type.name}. {_describe_type(field.type)}")
    if field.unit:
        yield f"{_INDENT}Unit: {UNIT_NAMES.get(field.unit, field.unit)}"
    yield f"{_INDENT}Count: {_CARDINALITY_LABELS[field.cardinality]}"
    yield from _format_sample_section(cls, field)


def _describe_type(value_type: ValueType) -> str:
    if not value_type.values:
        return f"{value_type.description}."
    separator = ": " if value_type.kind == "closed" else ", such as "
    return f"{value_type.description}{separator}{', '.join(value_type.values)}."


def _format_sample_section(cls: GlueClass, extra_field: Field | None = None) -> Iterator[str]:
    """Yield an INI section that passes validation, with the required fields of `cls` and `extra_field`."""
    if cls is not EXTENSION:
        cls = cls.concrete_classes[0]
    yield f"\nIn a provider's output:\n\n[{cls.name}]"
    for field in cls.fields.values():
        if field is extra_field or _is_needed_in_sample(field):
            yield f"{field.name} = {_get_sample_value(cls, field)}"
    if cls is EXTENSION:
        yield "ServiceID = urn:glue2:example.org/service"


def _is_needed_in_sample(field: Field) -> bool:
    if isinstance(field, Link):
        return field.is_required and not field.is_usually_omitted
    return isinstance(field, Attribute) and field.is_required


def _get_sample_value(cls: GlueClass, field: Field) -> str:
    if isinstance(field, Link):
        return f"urn:glue2:example.org/other-{cls.get_link_target(field).name.lower()}"
    return "vo:atlas" if field.name == "Rule" else field.type.example


def _wrap_paragraph(text: str) -> str:
    width = min(get_terminal_width(sys.stdout) or _MAX_PARAGRAPH_WIDTH, _MAX_PARAGRAPH_WIDTH)
    return textwrap.fill(text, width, initial_indent=_INDENT, subsequent_indent=_INDENT, break_on_hyphens=False)


def _format_indented_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    width = max(get_terminal_width(sys.stdout) - len(_INDENT), 0)
    table = "".join(format_table(headers, rows, width, Palette(sys.stdout).style_cell))
    for line in table.splitlines():
        yield _INDENT + line if line else ""
