"""Access to the data files that are packaged with GLUEMan."""

import pkgutil
import tomllib
from functools import cache
from typing import Any


def read_package_text(package: str, path: str) -> str:
    """Return the text of the file at the relative `path` in `package`, a subpackage of `glueman`."""
    # pkgutil is used because importing importlib.resources takes as long as reading and rendering a site.
    return (pkgutil.get_data(f"glueman.{package}", path) or b"").decode()


@cache
def load_package_toml(package: str, path: str) -> dict[str, Any]:
    """Parse the TOML file at `path` in `package`. The result is cached, so callers must not modify it."""
    return tomllib.loads(read_package_text(package, path))
