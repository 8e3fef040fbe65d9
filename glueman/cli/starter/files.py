"""Create the files of `init`, and quote the values in them."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from glueman.model.errors import GluemanError, quote_excerpt


def quote_toml_string(value: object) -> str:
    text = str(value)
    if not text.isprintable():
        raise GluemanError(f"cannot write {quote_excerpt(value)} to the configuration: it is not printable UTF-8")
    # For printable text, a JSON string is also a valid TOML string.
    return json.dumps(text, ensure_ascii=False)


def create_files(texts_by_path: Mapping[Path, str], mode: int = 0o666) -> None:
    """Create all the files in `texts_by_path` with the permissions `mode`, or none. Never overwrite a file."""
    for path in texts_by_path:
        if os.path.lexists(path):
            raise GluemanError(f"{path} exists, so nothing was written; specify another directory, or remove the file")

    created_paths = []
    try:
        for path, text in texts_by_path.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
            with os.fdopen(descriptor, "w", encoding="utf-8") as stream:
                created_paths.append(path)
                stream.write(text)
    except OSError as error:
        for created_path in created_paths:
            created_path.unlink()
        raise GluemanError(f"cannot write {error.filename or path}: {error.strerror}") from None
