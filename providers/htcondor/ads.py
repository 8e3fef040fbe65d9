"""Parse the ClassAds that HTCondor's commands print, and fetch the attributes to which their expressions refer."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from .._batch.commands import CommandRunner
from .._batch.diagnostics import ProviderError
from .._batch.documents import parse_json_value, parse_xml
from .evaluation import convert_attribute
from .syntax import UNKNOWN_SCOPE, Variable, collect_variables, get_variable

type ClassAd = dict[str, Any]
"""The keys are in lower case, because attribute names are case-insensitive."""

_JSON_SEPARATOR = re.compile(r"\s*(?:(?:-- Schedd:|All queues are empty).*\s*)*")
_MAX_COMMAND_COUNT = 8
_MAX_FETCHED_NAMES = 500
"""In one command. Users choose the names in their jobs, and the length of an argument is limited."""


def _parse_xml_value(tag: str, text: str, boolean_flag: str | None) -> object:
    """Return the value of a number, string, expression or boolean as in JSON, or None for any other `tag`."""
    if tag in ("i", "r"):
        return float(text) if re.fullmatch(r"-?[\d.]+(E[+-]\d+)?", text, re.IGNORECASE) else None
    if tag == "s":
        return text
    if tag == "e":
        return f"/Expr({text})/"
    if tag == "b":
        return boolean_flag == "t"
    return None


def _iter_xml_ads(text: str) -> Iterator[ClassAd]:
    documents = text.split("<?xml")[1:] or [text]
    for document in documents:
        for ad_element in parse_xml(document[document.find("<classads") :], "classads"):
            yield {
                attribute.get("n", "").lower(): _parse_xml_value(value.tag, value.text or "", value.get("v"))
                for attribute in ad_element
                for value in attribute
            }


@lru_cache(256)
def _convert_to_lower_case(*names: str) -> list[str]:
    return [name.lower() for name in names]


def _iter_json_ads(text: str) -> Iterator[ClassAd]:
    offset = 0
    while True:
        separator = _JSON_SEPARATOR.match(text, offset)
        if not separator or separator.end() == len(text):
            return
        ads, offset = parse_json_value(text, separator.end())
        if not isinstance(ads, list):
            raise ProviderError("the output is not a list of ClassAds")
        for ad in ads:
            yield dict(zip(_convert_to_lower_case(*ad), ad.values())) if isinstance(ad, dict) else {}


def iter_ads(text: str) -> Iterator[ClassAd]:
    """Parse the output of `-json` or `-xml`. Each schedd may print its own document, and none if it has no ads."""
    return _iter_xml_ads(text) if text.lstrip().startswith("<") else _iter_json_ads(text)


def get_number(ad: ClassAd, *names: str) -> int | None:
    """Return the first non-negative number among the attributes `names`. An expression is not evaluated."""
    for name in names:
        value = ad.get(name)
        if value is not None and isinstance(value, int | float) and value >= 0:
            return int(value)
    return None


def get_text(ad: ClassAd, *names: str) -> str:
    """Return the first string among the attributes `names` that is not an expression, or ""."""
    for name in names:
        value = ad.get(name)
        if type(value) is str and not value.startswith("/Expr("):
            return value
    return ""


class AdReader:
    """Adds attributes to `ads`, which `command` listed with the attributes `fetched_names`.

    `key` is the attribute that identifies an ad. Complete ads would be ten times as large.
    """

    def __init__(
        self,
        runner: CommandRunner,
        topic: str,
        command: Sequence[str],
        key: str,
        ads: Sequence[ClassAd],
        fetched_names: Collection[str],
    ) -> None:
        self._runner = runner
        self._topic = topic
        self._command = command
        self._key = key
        self._ads = ads
        self._fetched_names = set(fetched_names)
        self._command_count = 0
        self._references_by_name: dict[str, set[Variable]] = {}

    def fetch_attributes(self, names: Iterable[str], foreign_names: Collection[str]) -> None:
        """Fetch `names` and all that they refer to, with one command for each level of references.

        A reference without a scope to one of `foreign_names` is taken to mean the other ad of a match.
        """
        pending_names = set(names).difference(self._references_by_name)
        while pending_names:
            self._fetch_missing(sorted(pending_names - self._fetched_names))
            self._references_by_name |= {name: self._find_references(name) for name in pending_names}
            pending_names = {
                variable.name
                for name in pending_names
                for variable in self._references_by_name[name]
                if variable.scope == "my" or not (variable.scope or variable.name in foreign_names)
            }.difference(self._references_by_name)

    def _find_references(self, name: str) -> set[Variable]:
        values = [ad.get(name) for ad in self._ads]
        texts = {value for value in values if type(value) is str and value.startswith("/Expr(")}
        lists = [value for value in values if type(value) is list]
        return set(collect_variables(*map(convert_attribute, [*texts, *lists])))

    def find_target_names(self, names: Iterable[str]) -> set[str]:
        """Return the attributes of the other ad of a match on which `names` may depend."""
        variables = {*self._references_by_name.get(name, ()) for name in self.find_closure(names)}
        return {
            variable.name
            for variable in variables
            if variable.scope == "target" or not (variable.scope or all(variable.name in ad for ad in self._ads))
        }

    def find_closure(self, names: Iterable[str]) -> set[str]:
        """Return `names` and the attributes to which they refer, directly or not, in this ad or in the other."""
        closure: set[str] = set()
        pending_names = set(names)
        while pending_names:
            closure |= pending_names
            variables = [*self._references_by_name.get(name, ()) for name in pending_names]
            pending_names = {variable.name for variable in variables if variable.scope != UNKNOWN_SCOPE} - closure
        return closure

    def _fetch_missing(self, names: list[str]) -> None:
        if not (names and self._ads):
            return
        self._fetched_names.update(names)
        self._command_count += 1
        output = ""
        if self._command_count <= _MAX_COMMAND_COUNT:
            projection = ",".join([self._key, *names[:_MAX_FETCHED_NAMES]])
            topic = f"{self._topic}-attributes{self._command_count}"
            command = (*self._command, "-json", "-attributes", projection)
            output = self._runner.run_optional(topic, *command, description=f"further attributes of {self._topic}")
        additions_by_key = {ad[self._key]: ad for ad in iter_ads(output) if get_text(ad, self._key)}
        unknown_values = {name: get_variable(UNKNOWN_SCOPE, name) for name in names}
        omitted_values = {name: unknown_values[name] for name in names[_MAX_FETCHED_NAMES:]}
        for ad in self._ads:
            additions = additions_by_key.get(get_text(ad, self._key), unknown_values) | omitted_values
            ad |= {name: value for name, value in additions.items() if name not in ad}
