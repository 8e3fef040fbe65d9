"""Separate different benchmark results that one source publishes under one ID, as LDAP allows below different nodes."""

from collections.abc import Iterator
from copy import copy

from glueman.model.classes import CLASSES
from glueman.model.entity import EntityFragment, Values
from glueman.model.errors import quote_excerpt
from glueman.model.findings import Finding

_BENCHMARK = CLASSES["Benchmark"]


def separate_benchmarks(fragments: list[EntityFragment]) -> Iterator[Finding]:
    """Give a new ID to each Benchmark in `fragments` that repeats an ID with another result for another node."""
    first_values_by_id: dict[str, Values] = {}
    for index in [index for index, fragment in enumerate(fragments) if fragment.cls is _BENCHMARK]:
        fragment = fragments[index]
        values = fragment.values
        if not all(map(values.get, ("ResourceID", "Type", "Value"))):
            continue
        first_values = first_values_by_id.setdefault(fragment.id, values)
        has_same_result = values["Type"] == first_values["Type"] and values["Value"] == first_values["Value"]
        if has_same_result or values["ResourceID"] == first_values["ResourceID"]:
            continue
        # A cached fragment may belong to the previous snapshot, which must not change.
        renamed_fragment = copy(fragment)
        renamed_fragment.id = f"{fragment.id};{values['ResourceID'][0]}"
        renamed_fragment.values = values | {"ID": (renamed_fragment.id,)}
        fragments[index] = renamed_fragment
        message = (
            f"another ExecutionEnvironment has a different result under the ID {quote_excerpt(fragment.id, 200)},"
            " so this result is assigned its own ID"
        )
        yield renamed_fragment.create_finding("repeated-id", message)
