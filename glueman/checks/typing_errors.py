"""Detection of text that is valid, but probably contains the syntax of another format: quotes, lists and comments."""

import re

from glueman.model.classes import Field

_OPENING_QUOTES = "\"'`\u2018\u201a\u201c\u201e\xab"
_CLOSING_QUOTES = "\"'`\u2018\u2019\u201c\u201d\xbb"
_SUSPICIOUS_FIRST_CHARACTERS = frozenset(_OPENING_QUOTES + "=[(")
_INVISIBLE_CHARACTER = "[\xad\u200b\u2060\ufeff]"
_PROSE_NAME_SUFFIXES = ("Description", "Info", "Address", "Owner", "Complexity")
_QUOTES_HINT = "the quotes are part of the value; remove them"
_LIST_HINT = "the value looks like a list; give each element as a value of its own"
_RULE_HINT = "expected one rule in each value, such as vo:atlas, with no quotes, separators or comment"

# A VO or an FQAN, as in vo:atlas or DENY:fqan:/atlas/Role=pilot. A subject may contain any punctuation.
_VALID_RULE = r"(?i)(deny:\s*)?(((vo|fqan|voms):\s*)?(/[\w.*=/-]+|[\w*][\w.*-]*(/[\w.*=/-]*)?)|dn:.*\S)"
# Other schemes have rules of any syntax, so a rule is reported only if it resembles one of the above.
_RULE_ATTEMPT = r"(?i)\W*+((vo|fqan|voms|dn|deny)[:=;\s]|all\b|[\w.-]++\s*+[,;][\w\s.,;-]*+$|\w{1,4}:[\w.-]++$)"
# Bare names with spaces between them, a subject in quotes, or several subjects
_JOINED_RULES = r"(?i)[\w.-]++(\s++[\w.-]++)++$|(deny:\s*+)?dn:(\s*+[\"']|.*[\s,;]dn:)"


def has_trailing_comment(text: str) -> bool:
    """Return whether the unquoted value `text` appears to end in a comment. "Queue #2" is too common to count."""
    return ("#" in text or ";" in text) and re.search(r"[ \t][#;](?![0-9])", text) is not None


def is_prose(field: Field) -> bool:
    """Return whether any punctuation is normal in `field`, as in a description or in what a user wrote about a job."""
    return field.type.kind == "text" and (field.name.endswith(_PROSE_NAME_SUFFIXES) or field.owner.is_private)


def find_typing_error(field: Field, text: str, is_verbatim: bool) -> str | None:
    """Return a hint if `text`, a valid value of `field`, is probably mistyped. `is_verbatim` text was quoted."""
    if field.name == "Rule" and not re.fullmatch(_VALID_RULE, text) and re.match(_RULE_ATTEMPT, text):
        return _RULE_HINT
    if field.name == "Rule" and re.match(_JOINED_RULES, text):
        return _RULE_HINT
    if is_verbatim:
        return None
    # This runs for every distinct value of a grid, so a few tests of single characters rule most of them out.
    is_plain = text[0] not in _SUSPICIOUS_FIRST_CHARACTERS and text[-1] != ";" and "," not in text and text.isascii()
    if is_plain or is_prose(field):
        return None
    return _describe_punctuation(field, text)


def find_extension_typing_error(text: str) -> str | None:
    """Return a hint if the non-empty `text` has quotes other than those of JSON, which extensions may contain."""
    return _QUOTES_HINT if text[0] != '"' and _is_quoted(text) else None


def _is_quoted(text: str) -> bool:
    return len(text) > 1 and text[0] in _OPENING_QUOTES and text[-1] in _CLOSING_QUOTES


def _describe_punctuation(field: Field, text: str) -> str | None:
    if _is_quoted(text):
        return _QUOTES_HINT
    if text[0] + text[-1] in ("[]", "()") and field.is_multivalued:
        return _LIST_HINT
    if text[0] == "=" or text[-1] in ",;":
        character = "=" if text[0] == "=" else text[-1]
        return f'the "{character}" is part of the value; remove it'
    # Subjects, LDAP URLs and IDs may contain commas, but then they contain "=" too, or no space follows.
    separator = ", " if field.type.kind in ("id", "uri", "url") else ","
    if field.is_multivalued and separator in text and "=" not in text:
        return _LIST_HINT
    match = re.search(_INVISIBLE_CHARACTER, text)
    return f"remove the invisible character U+{ord(match[0]):04X}" if match else None
