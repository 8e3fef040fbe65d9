"""Read INI. configparser is unsuitable, because it cannot repeat sections or keys."""

import json
import re
from collections.abc import Iterator
from functools import partial

from glueman.checks.typing_errors import has_trailing_comment
from glueman.formats.ini.syntax import (
    CLASSES_BY_HEADER,
    COMMENT_PREFIXES,
    HEADER_PADDING,
    get_indent,
    split_sections,
)
from glueman.formats.items import (
    MAX_NAME_LENGTH,
    NOTED,
    SKIP,
    Item,
    format_syntax_error,
    format_unknown_class,
    make_bad_value_item,
    make_note_item,
    make_syntax_error_item,
    parse_extension_item,
    parse_named_item,
)
from glueman.formats.reading import SourceDataBuilder, text_of, transpose_items
from glueman.model.classes import CLASSES, EXTENSION, Field, GlueClass, find_class
from glueman.model.errors import format_suggestion, quote_excerpt
from glueman.runtime.cache import BoundedCache

_INDENTED_LINE = re.compile(r"\n[ \t]")
_NON_EMPTY_LINE = re.compile(r"[^\n]+")
_CONTENT_LINE = re.compile(r"(?m)^[^\S\n]*+[^\s#;].*")
_ASSIGNMENT = re.compile(r"\s++([A-Za-z][\w.-]*+)(\s*+=\s?|\s*+:\s)")
_SPACED_ASSIGNMENT = re.compile(r"\s++(?:([A-Za-z]++(?: [A-Za-z]++){1,5}+)\s*+=.*|([A-Za-z]++)\s++\d++\s*+)", re.DOTALL)
"""A key with spaces in it, or a number without "=" before it."""
_MAX_FAST_PATH_LENGTH = 100_000
"""A longer section is parsed line by line, so that garbage reaches the limit on syntax errors early."""
_EXTENSION_PREFIX = "extension."
_EXTENSION_OWNER = "owner"
"""The item key of the link in an [Extension] section. The cell is the class and the ID of the owner."""


def read_ini(data: bytes, builder: SourceDataBuilder) -> None:
    for header, line_number, body in builder.filter_changed(split_sections(text_of(data))):
        if not header:
            _report_preamble(body, builder)
            continue
        if not header.rstrip().endswith("]"):
            hint = "end the line with ], and put comments on lines of their own; the section is skipped"
            builder.note("syntax", format_syntax_error(header, hint), line_number)
            continue
        cls = builder.default_class or CLASSES_BY_HEADER[header]
        if not cls or (not cls.parent and cls is not EXTENSION):
            _report_unknown_class(header, line_number, builder)
            continue

        if len(body) > _MAX_FAST_PATH_LENGTH or _INDENTED_LINE.search(body):
            items, line_numbers = _parse_line_by_line(cls, body, line_number, builder)
        else:
            # The hot path: a cached line runs no Python code.
            items = list(map(_ITEM_CACHES[cls].__getitem__, body[1:].split("\n")))
            line_numbers = None

        if cls is EXTENSION:
            _add_extension(items, line_number, line_numbers, builder)
        else:
            builder.add(cls, items, line_number, line_numbers)


def _add_extension(
    items: list[Item], line_number: int, line_numbers: list[int] | None, builder: SourceDataBuilder
) -> None:
    fragment = builder.build_fragment(EXTENSION, *transpose_items(items), line_number, line_numbers)
    owners = [cell for key, cell in items if key == _EXTENSION_OWNER]
    # The builder reports a missing owner.
    for owner_class, owner_id in owners or [(None, "")]:
        builder.add_extension(fragment, owner_class, owner_id)


def _report_preamble(text: str, builder: SourceDataBuilder) -> None:
    for line_number, line in _find_lines(_CONTENT_LINE, text, 0):
        builder.note("syntax", format_syntax_error(line, "start with a section, such as [Service]"), line_number)


def _report_unknown_class(header: str, line_number: int, builder: SourceDataBuilder) -> None:
    name = header.strip(f"{HEADER_PADDING}[]").partition(" ")[0]
    class_names = (class_name for class_name in CLASSES if class_name != "Entity")
    builder.note("unknown-class", format_unknown_class(name, "the section is skipped", class_names), line_number)


def _find_lines(pattern: re.Pattern[str], text: str, line_number: int) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line that `pattern` matches. `text` starts on `line_number`."""
    position = 0
    for match in pattern.finditer(text):
        line_number += text.count("\n", position, match.start())
        position = match.end()
        yield line_number, match[0]


def _parse_line_by_line(
    cls: GlueClass, body: str, header_line_number: int, builder: SourceDataBuilder
) -> tuple[list[Item], list[int] | None]:
    """Return the items of `body` and their line numbers.

    Unlike the fast path, this handles continuation lines, and reports each syntax error immediately.
    """
    item_cache = _ITEM_CACHES[cls]
    items: list[Item] = []
    line_numbers: list[int] = []
    # The key that a more deeply indented line continues.
    current_key = ""
    current_indent = 0
    is_awaiting_value = False
    for line_number, line in _find_lines(_NON_EMPTY_LINE, body, header_line_number):
        item = item_cache[line]
        if item is SKIP and "=" not in line:
            continue
        key, separator, text = line.strip().partition("=")
        key = key.rstrip()
        if key.startswith(COMMENT_PREFIXES):
            continue

        is_known_key = key.lower().startswith(_EXTENSION_PREFIX) or cls.find_fields(key) or item[0] == _EXTENSION_OWNER
        is_continuation = current_key and get_indent(line) > current_indent and not (separator and is_known_key)
        if is_continuation and not _is_mistyped_assignment(cls, line, current_key):
            item = item_cache[f"{current_key} = {line}"]
            if is_awaiting_value:
                # "Key =" only introduced the list, and is not an empty value.
                items.pop()
                line_numbers.pop()
                is_awaiting_value = False
        elif item[0] == NOTED and item[1].code == "syntax":
            builder.note("syntax", item[1].message, line_number, cls.is_private or cls.has_private_attributes)
            current_key = ""
            continue
        else:
            current_key = key
            current_indent = get_indent(line)
            is_awaiting_value = not text
        items.append(item)
        line_numbers.append(line_number)
    return items, line_numbers


def _is_mistyped_assignment(cls: GlueClass, line: str, current_key: str) -> bool:
    """Return whether `line` sets a field with a misspelled name or a colon, and does not continue `current_key`."""
    match = _ASSIGNMENT.match(line)
    if not match:
        match = _SPACED_ASSIGNMENT.fullmatch(line)
        return bool(match and cls.find_fields((match[1] or match[2]).replace(" ", "")))
    key, separator = match.groups()
    if key.lower().startswith(_EXTENSION_PREFIX) or cls.find_fields(key):
        return True
    if current_key.lower() == "otherinfo":
        # Its values have the form key=value too.
        return separator != "=" and bool(format_suggestion(key, cls.fields))
    return separator.endswith(" = ") or bool(format_suggestion(key, cls.fields))


def _parse_line(cls: GlueClass, line: str) -> Item:
    stripped = line.strip()
    if not stripped or stripped[0] in COMMENT_PREFIXES:
        return SKIP
    key, separator, text = stripped.partition("=")
    key = key.rstrip()
    text = text.lstrip()
    is_extension = key[: len(_EXTENSION_PREFIX)].lower() == _EXTENSION_PREFIX and cls is not EXTENSION
    is_valid_key = is_extension or key.replace("-", "_").replace(".", "_").isidentifier()
    if not separator or not is_valid_key:
        return make_syntax_error_item(line, "expected Key = value")

    is_quoted = len(text) > 1 and text[0] == text[-1] == '"'
    if is_quoted:
        try:
            text = json.loads(text)
        except ValueError:
            return _make_quoting_error_item(cls, key, text)

    if cls is EXTENSION and key.lower().endswith("id"):
        owner_class = find_class(key[: -len("id")])
        if owner_class:
            return _EXTENSION_OWNER, (owner_class, text.strip())
    if is_extension:
        item = parse_extension_item(key[len(_EXTENSION_PREFIX) :], text, is_quoted)
    else:
        item = parse_named_item(cls, key, text, is_quoted)
    if not is_quoted and has_trailing_comment(text):
        return _add_comment_hint(item, key, text)
    return item


_ITEM_CACHES = frozendict(
    {cls: BoundedCache[str, Item](partial(_parse_line, cls), len, budget=2**19) for cls in CLASSES.values()}
)


def _make_quoting_error_item(cls: GlueClass, key: str, text: str) -> Item:
    hint = 'a value in double quotes is a JSON string, so write \\" and \\\\ inside it'
    fields = cls.find_fields(key)
    if fields:
        return make_bad_value_item(fields[0], text, hint)
    name = key[:MAX_NAME_LENGTH]
    return make_note_item("bad-value", f"{name}: {hint}", name)


def _add_comment_hint(item: Item, key: str, text: str) -> Item:
    """Return `item` with a note that the apparent comment in `text` is part of the value."""
    hint = "# and ; start a comment only at the start of a line"
    item_key, cell = item
    if item_key == NOTED and "value" in cell.code:
        return NOTED, cell._replace(message=f"{cell.message}; {hint}")
    if not isinstance(item_key, Field):
        return item
    message = (
        f"{key[:MAX_NAME_LENGTH]} is {quote_excerpt(text)}; {hint},"
        " so move the comment there, or put the value in double quotes"
    )
    return make_note_item("doubtful-value", message, item_key.name, item)
