"""Read bearer tokens from a file, which has one on each line. Blank lines and # comments are ignored.

Any other line must be a token, because a label such as "broker:" would otherwise be a credential that anyone can
guess. A message gives the number of a line and never its text, which may contain a secret.
"""

import re
from pathlib import Path

from glueman.model.errors import GluemanError

_MIN_SECRET_LENGTH = 16
_BEARER_TOKEN = re.compile(r"[A-Za-z0-9._~+/-]+=*")  # RFC 6750, section 2.1
_MIN_DISTINCT_CHARACTERS = 4
_NON_SECRET = re.compile(
    r"""([a-z0-9-]+\.)+[a-z]{2,12} | ([A-Z0-9-]+\.)+[A-Z]{2,12}  # a host name
    | [\W_][a-z\W_]* | [a-z\W_]*[\W_]                           # a separator, a path, or a label with punctuation
    | [A-Z]+([_-][A-Z]+)+                                       # a placeholder such as YOUR_TOKEN_HERE
    """,
    re.VERBOSE,
)


def read_accepted_tokens(path: Path) -> list[str]:
    """Return the tokens that a server accepts. Raise GluemanError if a line of `path` cannot be a secret."""
    tokens_by_line = _read_tokens(path)
    for line_number, token in tokens_by_line.items():
        if (
            len(token) < _MIN_SECRET_LENGTH
            or len(set(token)) < _MIN_DISTINCT_CHARACTERS
            or _NON_SECRET.fullmatch(token)
        ):
            raise GluemanError(
                f"{path}:{line_number}: the token is easy to guess; expected at least {_MIN_SECRET_LENGTH} random"
                " characters, as from `openssl rand -hex 32`, or a comment that starts with #"
            )
    return list(tokens_by_line.values())


def read_first_token(path: Path | None) -> str | None:
    """Return the token that a client sends, or None if `path` is None. Raise GluemanError if it is invalid."""
    if path is None:
        return None
    tokens_by_line = _read_tokens(path)
    if not tokens_by_line:
        raise GluemanError(f"{path} contains no token")
    return next(iter(tokens_by_line.values()))


def _read_tokens(path: Path) -> dict[int, str]:
    """Return the tokens in `path` by line number. Raise GluemanError if the file or one of its lines is invalid."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise GluemanError(f"cannot read the tokens in {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise GluemanError(f"cannot read the tokens in {path}: the file is not UTF-8") from None
    # `splitlines` would also split a comment at a form feed or a Unicode line separator.
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    tokens_by_line = {line_number: line for line_number, line in lines if line and not line.startswith("#")}
    for line_number, token in tokens_by_line.items():
        if not _BEARER_TOKEN.fullmatch(token):
            raise GluemanError(
                f"{path}:{line_number}: invalid token; expected only ASCII letters, digits and -._~+/ with optional"
                " = at the end, or a comment on its own line that starts with #"
            )
    return tokens_by_line
