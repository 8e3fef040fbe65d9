"""Parse bdii.conf, the configuration file of a BDII."""

import re
from pathlib import Path
from typing import NamedTuple

from glueman.formats.reading import text_of
from glueman.model.errors import SourceError, quote_excerpt

# The kinds of directory. They are also the names of subdirectories in the state directory.
LDIF = "ldif"
PROVIDER = "provider"
PLUGIN = "plugin"
DIRECTORY_KEYS = frozendict({LDIF: "BDII_LDIF_DIR", PROVIDER: "BDII_PROVIDER_DIR", PLUGIN: "BDII_PLUGIN_DIR"})

_ASSIGNMENT = re.compile(r"(?:export\s+)?(\w+)\s*=\s*(.*)")
_DEFAULT_TTL_SECONDS = 120
_DEFAULT_TIMEOUT_SECONDS = 300
_MAX_TIMEOUT_SECONDS = 86400


class Variable(NamedTuple):
    value: str
    source: str
    line: int


type Variables = dict[str, Variable]


class BdiiSettings(NamedTuple):
    directories: dict[str, Path]
    """By kind."""
    ttl: int
    timeout: int


def parse_variables(source: str, content: bytes) -> Variables:
    """Return the variables that have a non-empty value in `content`.

    Init scripts source these files as shell code, so quotes and `export` are accepted. Nothing is expanded.
    """
    variables = {}
    for line_number, line in enumerate(text_of(content).split("\n"), 1):
        match = _ASSIGNMENT.fullmatch(line.partition("#")[0].strip())
        if match:
            name, value = match.groups()
            variables[name] = Variable(value.strip("\"'"), source, line_number)
    return {name: variable for name, variable in variables.items() if variable.value}


def get_integer(variables: Variables, key: str, default: int) -> int:
    """Return the value of the variable `key`, or `default` if it is not set. Raise SourceError if it is invalid."""
    if key not in variables:
        return default
    value, source, line = variables[key]
    if not re.fullmatch(r"[0-9]{1,9}", value):
        raise SourceError("unreadable", source, f"{key} is {quote_excerpt(value)}; expected an integer", line)
    return int(value)


def parse_settings(source: str, content: bytes) -> BdiiSettings:
    """Parse the `content` of the bdii.conf at the path `source`. Raise SourceError if it is invalid.

    A relative directory is resolved against the directory of `source`.
    """
    variables = parse_variables(source, content)
    directories = {}
    for kind, key in DIRECTORY_KEYS.items():
        if key not in variables or "\0" in variables[key].value:
            raise SourceError("unreadable", source, f"{key} is not set to a directory; is this file a bdii.conf?")
        directories[kind] = Path(source).parent / variables[key].value
    ttl_seconds = get_integer(variables, "BDII_BREATHE_TIME", _DEFAULT_TTL_SECONDS)
    # In BDII, a timeout of 0 means no limit.
    timeout_seconds = get_integer(variables, "BDII_READ_TIMEOUT", _DEFAULT_TIMEOUT_SECONDS) or _MAX_TIMEOUT_SECONDS
    return BdiiSettings(directories, ttl_seconds, min(timeout_seconds, _MAX_TIMEOUT_SECONDS))
