"""Read a target's password from a file or the environment."""

import os
from pathlib import Path

from glueman.config import PublishConfig
from glueman.publish.base import TargetError


def read_password(settings: PublishConfig) -> str | None:
    """Return the configured password, or None. Call this for each connection, so that a new one needs no reload."""
    if settings.password_file:
        password = _read_first_line(settings.password_file)
        location = f"the first line of {settings.password_file}"
    elif settings.password_env:
        password = os.environ.get(settings.password_env, "")
        location = f"the environment variable {settings.password_env}"
    else:
        return None
    if not password or not password.isprintable():
        raise TargetError(f"{location} contains no password, or one with unprintable characters")
    return password


def _read_first_line(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").partition("\n")[0]
    except OSError as error:
        raise TargetError(f"cannot read the password in {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise TargetError(f"cannot read the password in {path}: the file is not UTF-8") from None
