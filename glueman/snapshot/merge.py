"""Merge the fragments with one key into an entity, and decide whether to publish it. docs/rules.md has the rules."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from glueman.model.classes import SERVICE, GlueClass, Link
from glueman.model.entity import EXTENSIONS_KEY, Entity, EntityFragment, MergedEntity, Values
from glueman.model.errors import add_article, quote_excerpt
from glueman.model.extensions import Extension, assign_local_ids
from glueman.model.findings import Finding


class MergeResult(NamedTuple):
    """What each table of a snapshot stores under one key."""

    published: Entity | None = None
    withheld: Entity | None = None
    referenced: Entity | None = None
    """If the key is not published: its reference-only fragments, such as links that were stated at the other end."""
    findings: tuple[Finding, ...] = ()


def is_publishable_alone(fragment: EntityFragment) -> bool:
    """Return whether `fragment` can be published without merging, if it is the only fragment with its key."""
    cls = fragment.cls
    values = fragment.values
    return (
        cls.required_attribute_names <= values.keys()
        and not (fragment.is_reference_only or cls.is_abstract)
        # Merging removes the empty tuples that mark invalid values, assigns LocalIDs, and sets the default site.
        and () not in values.values()
        and EXTENSIONS_KEY not in values
        and (cls.top is not SERVICE or "AdminDomainID" in values)
    )


def merge_fragments(fragments: Sequence[EntityFragment], site: str | None) -> MergeResult:
    """Merge `fragments`, which are in configuration order. `site` is the AdminDomain of a service that names none."""
    if not fragments:
        return MergeResult()
    findings: list[Finding] = []
    references = [fragment for fragment in fragments if fragment.is_reference_only]
    if len(references) == len(fragments):
        referenced = _merge_references(references, findings)
        return MergeResult(referenced=referenced, findings=tuple(findings))

    cls = _find_most_specific_class(fragments)
    values = _merge_values(cls, fragments, findings)
    if site and cls.top is SERVICE:
        values.setdefault("AdminDomainID", (site,))
    valid_values = {name: field_values for name, field_values in values.items() if field_values}
    entity = MergedEntity(cls, fragments[0].id, valid_values, tuple(fragments))

    errors = list(_check_completeness(entity, values))
    if not errors:
        return MergeResult(entity, findings=tuple(findings))
    return withhold_entity(entity, (*findings, *errors))


def withhold_entity(entity: Entity, findings: tuple[Finding, ...]) -> MergeResult:
    """Return the result for an `entity` that is not published. `findings` include those about its references."""
    references = [fragment for fragment in entity.fragments if fragment.is_reference_only]
    referenced_entity = _merge_references(references, findings=[]) if references else None
    return MergeResult(withheld=entity, referenced=referenced_entity, findings=findings)


def _merge_references(references: list[EntityFragment], findings: list[Finding]) -> Entity:
    cls = max((reference.cls for reference in references), key=lambda cls: len(cls.lineage))
    return MergedEntity(cls, references[0].id, _merge_values(cls, references, findings), tuple(references))


def _find_most_specific_class(fragments: Sequence[EntityFragment]) -> GlueClass:
    """Return the most derived class of `fragments`. Of two unrelated classes, the first one wins."""
    cls = fragments[0].cls.top
    for fragment in fragments:
        if not fragment.is_reference_only and fragment.cls.is_a(cls):
            cls = fragment.cls
    return cls


def _merge_values(cls: GlueClass, fragments: Sequence[EntityFragment], findings: list[Finding]) -> Values:
    """Merge the values of the `fragments` that are compatible with `cls`, and append any problems to `findings`."""
    compatible_fragments = []
    for fragment in fragments:
        if cls.is_a(fragment.cls):
            compatible_fragments.append(fragment)
        else:
            findings.append(_create_class_mismatch_finding(fragment, cls))

    values: Values = {}
    for _, source_fragments in groupby(compatible_fragments, attrgetter("source")):
        for name, new_values in _merge_within_source(cls, source_fragments, findings).items():
            old_values = values.get(name, ())
            if name == EXTENSIONS_KEY:
                values[name] = _merge_extensions(old_values, new_values)
            elif old_values and name in cls.links and cls.links[name].is_multivalued:
                values[name] = tuple(sorted({*old_values, *new_values}))
            else:
                values[name] = new_values
    return values


def _create_class_mismatch_finding(fragment: EntityFragment, cls: GlueClass) -> Finding:
    owner = add_article(cls.name)
    if fragment.is_reference_only:
        message = f"this ID belongs to {owner}, so this reference to {add_article(fragment.cls.name)} is ignored"
        return fragment.create_finding("wrong-link-class", message)
    message = f"this ID already belongs to {owner}, so this {fragment.cls.name} is ignored; use a different ID"
    return fragment.create_finding("class-clash", message)


def _merge_extensions(old_extensions: Sequence[Extension], new_extensions: Sequence[Extension]) -> tuple[Any, ...]:
    """Replace the `old_extensions` that have a key of `new_extensions`. An invalid, empty value only removes them."""
    new_keys = {extension.key for extension in new_extensions}
    extensions = [extension for extension in old_extensions if extension.key not in new_keys]
    extensions += [extension for extension in new_extensions if extension.value]
    return assign_local_ids(extensions)


def _merge_within_source(cls: GlueClass, fragments: Iterable[EntityFragment], findings: list[Finding]) -> Values:
    """Merge the `fragments` of one source.

    Multivalued links and extensions accumulate. Any other field keeps its first value, and a different one is reported.
    """
    first_fragment, *other_fragments = fragments
    values = dict(first_fragment.values)
    # The inner dictionaries are ordered sets.
    accumulated: dict[str, dict[Any, None]] = {}
    for fragment in other_fragments:
        repeats_attribute = False
        for name, new_values in fragment.values.items():
            if name not in values:
                values[name] = new_values
                continue
            if name != "ID" and name in cls.attributes:
                repeats_attribute = True
            field = cls.fields.get(name)
            if field is None or (isinstance(field, Link) and field.max_values > 1):
                if name not in accumulated:
                    accumulated[name] = dict.fromkeys(values[name])
                accumulated[name].update(dict.fromkeys(new_values))
            elif new_values and values[name] and set(new_values) != set(values[name]):
                findings.append(_create_conflict_finding(fragment, name, values[name]))
        if repeats_attribute and not cls.is_shared:
            location = f"at line {first_fragment.line}" if first_fragment.line else "earlier in this source"
            message = f"this ID also occurs {location}; the two are merged into one entity"
            findings.append(fragment.create_finding("repeated-id", message))
    for name, distinct_values in accumulated.items():
        values[name] = tuple(distinct_values if name == EXTENSIONS_KEY else sorted(distinct_values))
    return values


def _create_conflict_finding(fragment: EntityFragment, name: str, first_values: tuple[Any, ...]) -> Finding:
    ignored_text = quote_excerpt(", ".join(map(str, fragment.values[name])))
    first_text = quote_excerpt(", ".join(map(str, first_values)))
    message = f"{name} is {ignored_text} here, but this source also sets it to {first_text}, which is kept"
    return fragment.create_finding("conflict", message, name)


def _check_completeness(entity: Entity, values: Values) -> Iterator[Finding]:
    """Yield the reasons to withhold `entity`. Unlike `entity.values`, `values` has the markers of invalid values."""
    cls = entity.cls
    if cls.is_abstract:
        choices = add_article(" or ".join(concrete_class.name for concrete_class in cls.concrete_classes))
        yield entity.create_finding("abstract-class", f"withheld: no source specifies whether it is {choices}")
        return
    for name, attribute in cls.attributes.items():
        if attribute.is_required and not values.get(name):
            if name in values:
                problem = "has no valid value"
            elif attribute.type.kind == "text":
                problem = "is missing; add it"
            else:
                problem = f"is missing; add it, as in {name} = {attribute.type.example}"
            yield entity.create_finding("missing-attribute", f"withheld: the required {name} {problem}", name)
