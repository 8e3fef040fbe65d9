"""Violations of the profile, and their conversion to findings.

A grid can have hundreds of thousands of findings, so those beyond a limit are only counted.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from glueman.model.classes import GlueClass
from glueman.model.entity import EmptyField, Entity, EntityFragment
from glueman.model.findings import Finding, get_severity
from glueman.model.limits import MAX_LISTED_FINDINGS

_MAX_LISTED_BY_SEVERITY = frozendict({"error": MAX_LISTED_FINDINGS, "warning": 200, "info": 200})
"""The limits apply to each combination of code, class and attribute."""


class Violation(NamedTuple):
    """One finding for each of `entities`, which have the same class. The `Finding` objects are created on demand."""

    code: str
    message: str | Callable[[], str]
    """A function if the message is expensive to format, because most violations are only counted."""
    attribute: str | None
    entities: Sequence[Entity]
    value: object = None
    """The value, or the `EmptyField`, whose line the finding reports."""

    def create_finding(self, entity: Entity) -> Finding:
        message = self.message if isinstance(self.message, str) else self.message()
        if not isinstance(self.value, EmptyField):
            return entity.create_finding(self.code, message, self.attribute, self.value)
        fragment = next(fragment for fragment in entity.fragments if self.value in fragment.keys)
        line = fragment.get_line_at(fragment.keys.index(self.value))
        return fragment.create_finding(self.code, message, self.attribute)._replace(line=line or None)


def create_findings(violations: Iterable[Violation], list_all: bool) -> Iterator[Finding]:
    """Yield the findings of `violations`. Unless `list_all` is true, summarize those beyond the limits per source."""
    violations_by_kind: dict[tuple[str, GlueClass, str | None], list[Violation]] = defaultdict(list)
    for violation in violations:
        violations_by_kind[violation.code, violation.entities[0].cls, violation.attribute].append(violation)

    for (code, cls, attribute), similar_violations in violations_by_kind.items():
        remaining_count = _MAX_LISTED_BY_SEVERITY[get_severity(code)]
        omitted_counts: Counter[str] = Counter()
        # Privacy depends only on the class and the attribute, so the summaries copy it from a listed finding.
        is_private = False
        for violation in similar_violations:
            listed_entities = violation.entities if list_all else violation.entities[:remaining_count]
            remaining_count -= len(listed_entities)
            for entity in listed_entities:
                finding = violation.create_finding(entity)
                is_private = finding.private
                yield finding
            omitted_entities = violation.entities[len(listed_entities) :]
            if omitted_entities:
                omitted_counts.update(_list_sources(omitted_entities))

        qualifier = f" about {attribute}" if attribute else ""
        for source, count in omitted_counts.items():
            message = f"{count} more of these{qualifier} are not listed"
            yield Finding(
                code, message, source, class_name=cls.name, attribute=attribute, private=is_private, repeats=count
            )


def _list_sources(entities: Iterable[Entity]) -> list[str]:
    # Most entities are single fragments, and reading `source` is much faster than calling `origin`.
    return [entity.source if isinstance(entity, EntityFragment) else entity.origin()[0] for entity in entities]
