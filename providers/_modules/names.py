"""Split the full name of a module into the name, version and build of its software.

Python/3.11.3-GCCcore-12.3.0     Python, 3.11.3, GCCcore-12.3.0
bfold/2021.5/gnu-10.2.0          bfold, 2021.5, gnu-10.2.0
bio/blast/2.15                   bio/blast, 2.15
"""

import re
from typing import NamedTuple

from .trees import Module

_VERSION_COMPONENT = re.compile(r"(?!(32|64)$)[vRr]?\d+[a-z]?\d*([._+-].*)?")
"""32 and 64 are word sizes, as in openmpi/gcc/64/4.1.5."""
_BUILD_SEPARATOR = re.compile(
    r"(?i)[-_](?!(rc|alpha|beta|dev|pre|patch|update|[abpru])[.\d]*\b)(?=[a-z]{2}|(?=[2-7]*[a-z])[a-z2-7]{7}$)"
)
"""Precedes a word, such as a toolchain, or the hash of a Spack package. A pre-release or patch level is no build."""
_COMPILER = re.compile(r"(?i)aocc|cce|clang|gcc|gcccore|gnu|intel|intel-compilers|llvm|nvhpc|oneapi|pgi")
_FLAT_VERSION_SEPARATOR = re.compile(r"-(?=\d+\.\d)")


class Software(NamedTuple):
    name: str
    version: str | None = None
    build: str | None = None


def split_full_name(module: Module) -> Software:
    return _split_at_declared_version(module) or _split_by_form(module)


def _split_at_declared_version(module: Module) -> Software | None:
    """Return None unless the modulefile declares a version that occurs in the full name."""
    version = module.file.version
    if not version:
        return None
    package_name = module.file.package_name
    # A projection may put a compiler, which can have the same version, before or after the package.
    name_patterns = [rf"(?:.*[/-])??({re.escape(package_name)})"] if package_name else []
    for name_pattern in *name_patterns, "(.+?)":
        match = re.fullmatch(rf"{name_pattern}[/-]{re.escape(version)}(?:[/_+-](.+))?", module.full_name)
        if match:
            components = match[1].split("/")
            # Drop the compiler in gcc/12.3/fftw/3.3.
            indexes = [index for index, part in enumerate(components[:-1]) if _VERSION_COMPONENT.fullmatch(part)]
            start_index = indexes[-1] + 1 if indexes else 0
            return Software("/".join(components[start_index:]), version, match[2])
    return None


def _split_by_form(module: Module) -> Software:
    components = module.full_name.split("/")
    if len(components) == 1:
        components = _FLAT_VERSION_SEPARATOR.split(module.full_name, maxsplit=1)
    if len(components) == 1:
        return Software(module.full_name)

    indexes = [index for index, part in enumerate(components) if index and _VERSION_COMPONENT.fullmatch(part)]
    version_index = indexes[0] if indexes else len(components) - 1
    name = "/".join(components[:version_index])
    if module.name and len(module.name) < len(name):
        return Software(module.name, module.full_name.removeprefix(f"{module.name}/"))

    # In gcc/12.3/fftw/3.3, unlike in fftw/3.3/gcc/12.3, the software comes last.
    if _COMPILER.fullmatch(components[version_index - 1]) and len(indexes) > 1 and indexes[-1] - indexes[-2] > 1:
        version_index = indexes[-1]
        name = "/".join(components[indexes[-2] + 1 : version_index])

    version, *build_parts = components[version_index:]
    # In intel/17/17.0.1, the directory only groups the versions.
    while build_parts and build_parts[0].startswith(f"{version}."):
        version = build_parts.pop(0)
    separator = _BUILD_SEPARATOR.search(version) if indexes else None
    if separator:
        build_parts.insert(0, version[separator.end() :])
        version = version[: separator.start()]
    return Software(name, version, "/".join(build_parts) or None)
