"""Parse glueman.toml, and validate it against schema/config.schema.json."""

import json
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from glueman.model.data import read_package_text
from glueman.model.errors import GluemanError, format_suggestion, quote_excerpt
from glueman.sources.registry import list_kind_keys

_LOOKALIKE_CHARACTER = re.compile("[\xa0\u2000-\u201f\u202f\ufeff]")
"""The spaces, dashes and quotation marks that word processors substitute for the ASCII ones."""
_UNQUOTED_TYPES = ("boolean", "integer", "number")


def read_config_table(path: Path) -> dict[str, Any]:
    """Return the contents of the file `path`. Raise `GluemanError` with one line for each violation of the schema."""
    try:
        table = _parse_toml(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        hint = "specify a configuration with -c, or create one with `glueman init`"
        raise GluemanError(f"{path} does not exist; {hint}") from None
    except OSError as error:
        raise GluemanError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise GluemanError(f"{path}: the file is not UTF-8; save it as UTF-8") from None
    except ValueError as error:
        raise GluemanError(f"{path}: invalid TOML: {error}") from None
    errors = Draft202012Validator(_load_schema()).iter_errors(table)
    messages = [f"{path}: {message}" for error in errors for message in _describe_schema_error(error)]
    if messages:
        raise GluemanError("\n".join(messages))
    return table


def _load_schema() -> dict[str, Any]:
    schema: dict[str, Any] = json.loads(read_package_text("schema", "config.schema.json"))
    for key in list_kind_keys():
        # A key of a source kind takes a string, unless the schema says otherwise.
        schema["$defs"]["provider"]["properties"].setdefault(key, {"$ref": "#/$defs/text"})
    return schema


def _parse_toml(text: str) -> dict[str, Any]:
    """Parse `text`. Raise `ValueError` if it is invalid."""
    try:
        return tomllib.loads(text, parse_float=_parse_float)
    except RecursionError:
        raise ValueError("the values are nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        # The line is not quoted, because it may contain a secret. A look-alike is named, because it is hard to see.
        is_at_end = error.pos >= len(error.doc)
        line = "" if is_at_end else text.split("\n")[error.lineno - 1]
        match = _LOOKALIKE_CHARACTER.search(line)
        if match:
            raise ValueError(f"{error}; retype the {unicodedata.name(match[0]).lower()}") from None
        raise


def _parse_float(text: str) -> float:
    # NaN would pass every range check of the schema.
    if "nan" in text:
        raise ValueError("nan is not a number")
    return float(text)


def _describe_schema_error(error: ValidationError) -> Iterator[str]:
    """Yield the messages for `error`. The `description` of a schema completes the phrase "expected ..."."""
    key_path = ".".join(map(str, error.absolute_path))
    schema: Any = error.schema
    instance: Any = error.instance
    if error.validator == "additionalProperties":
        valid_keys = schema["properties"]
        prefix = f"{key_path}." if key_path else ""
        for key in sorted(instance.keys() - valid_keys.keys()):
            hint = format_suggestion(key, valid_keys, f"; the valid keys are {', '.join(valid_keys)}")
            yield f"unknown key {prefix}{key}{hint}"
    elif "description" in schema:
        is_quoted_scalar = error.validator == "type" and isinstance(instance, str) and schema["type"] in _UNQUOTED_TYPES
        hint = ", without quotes" if is_quoted_scalar else ""
        yield f"{key_path}: invalid value {quote_excerpt(instance)}; expected {schema['description']}{hint}"
    else:
        yield f"{key_path}: {error.message}"
