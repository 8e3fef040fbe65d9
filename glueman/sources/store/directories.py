"""Choose the directory of a provider's stored output, so that runs with different settings share no file.

    STATE_DIR/sources/PROVIDER/VARIANT/

VARIANT is the start of the provider's settings digest. With `allow_empty` it has a suffix, because such a run discards
output that the same settings without it must keep. The first release stored the files in PROVIDER/ itself, and that
directory stays in use for the settings that wrote it.

A one-shot command whose environment differs from that of a program's stored run uses the subdirectory env-DIGEST/.
"""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
lazy import shutil
lazy from tempfile import TemporaryDirectory

_VARIANT_LENGTH = 16
_ALLOW_EMPTY_SUFFIX = "-allow-empty"
_VARIANT_NAME = re.compile(f"[0-9a-f]{{{_VARIANT_LENGTH}}}({_ALLOW_EMPTY_SUFFIX})?")
_MAX_UNUSED_SECONDS = 30 * 86400
_ENVIRONMENT_PREFIX = "env-"
_MAX_ENVIRONMENT_COUNT = 8


def prepare_variant_directory(provider_directory: Path, settings_digest: str, allow_empty: bool) -> Path:
    """Return the directory for these settings. If only `allow_empty` is new, it starts as a copy of the old one."""
    strict_directory = provider_directory / settings_digest[:_VARIANT_LENGTH]
    lenient_directory = strict_directory.with_name(strict_directory.name + _ALLOW_EMPTY_SUFFIX)
    directory = lenient_directory if allow_empty else strict_directory
    other_directory = strict_directory if allow_empty else lenient_directory
    with suppress(OSError):
        if other_directory.is_dir() and not directory.exists():
            # The copy appears at once, so that no other process reads a part of it.
            with TemporaryDirectory(dir=provider_directory) as temp_directory:
                shutil.copytree(other_directory, Path(temp_directory, directory.name)).rename(directory)
    return directory


def get_environment_directory(main_directory: Path, environment_digest: str) -> Path:
    return main_directory / f"{_ENVIRONMENT_PREFIX}{environment_digest[:_VARIANT_LENGTH]}"


def evict_environment_directories(new_directory: Path) -> None:
    """If `new_directory` is for an environment, remove its least recently used siblings beyond the limit."""
    if new_directory.name.startswith(_ENVIRONMENT_PREFIX):
        with suppress(OSError):
            siblings = set(new_directory.parent.glob(f"{_ENVIRONMENT_PREFIX}*")) - {new_directory}
            for directory in sorted(siblings, key=os.path.getmtime, reverse=True)[_MAX_ENVIRONMENT_COUNT - 1 :]:
                shutil.rmtree(directory)


def list_variant_directories(provider_directory: Path) -> list[Path]:
    with suppress(OSError):
        return [path for path in provider_directory.iterdir() if _VARIANT_NAME.fullmatch(path.name)]
    return []


def list_legacy_files(provider_directory: Path, suffix: str) -> list[Path]:
    """Return the files with `suffix` below `provider_directory` that are in no variant directory."""
    paths = []
    for directory, subdirectory_names, file_names in provider_directory.walk():
        subdirectory_names[:] = [name for name in subdirectory_names if not _VARIANT_NAME.fullmatch(name)]
        paths += [directory / name for name in file_names if name.endswith(suffix)]
    return paths


def remove_unused_variants(provider_directory: Path) -> None:
    """Remove the variant directories in which nothing was modified for `_MAX_UNUSED_SECONDS`."""
    min_mtime = time.time() - _MAX_UNUSED_SECONDS
    for directory in list_variant_directories(provider_directory):
        with suppress(OSError):
            if all(os.lstat(path).st_mtime < min_mtime for path in (directory, *directory.rglob("*"))):
                shutil.rmtree(directory)
