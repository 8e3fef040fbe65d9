"""Write a glueman.toml that replaces a BDII, based on the BDII's own configuration and files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from glueman.cli.starter.files import create_files, quote_toml_string
from glueman.config import DEFAULT_FILE, Address, parse_address
from glueman.model.errors import SourceError
from glueman.model.limits import MAX_SOURCE_BYTES
from glueman.model.urls import is_loopback
from glueman.sources.bdii.bdii_conf import (
    DIRECTORY_KEYS,
    LDIF,
    PROVIDER,
    BdiiSettings,
    Variables,
    get_integer,
    parse_settings,
    parse_variables,
)
from glueman.sources.bdii.directories import list_directory, read_listing
from glueman.sources.config import ProviderConfig
from glueman.sources.file_io import read_file

_START_SCRIPT_FILES = ("default/bdii", "sysconfig/bdii")
"""Relative to the parent of bdii.conf's directory. They may contain slapd's settings, which bdii.conf overrides."""
_DEFAULT_PORT = 2170
_DN_PATTERNS_BY_LEVEL = frozendict(
    top=rb"GLUE2DomainID=[^,\n]+,\s*GLUE2GroupID=grid,|mds-vo-name=[^,\n]+,\s*mds-vo-name=local,",
    site=rb"GLUE2GroupID=resource,\s*GLUE2DomainID=[^,\n]+,\s*o=glue"
    rb"|GlueSiteUniqueID=[^,\n]+,\s*mds-vo-name=(?!resource,)",
    resource=rb",\s*GLUE2GroupID=resource,\s*o=glue|,\s*mds-vo-name=resource,\s*o=grid",
)


class _DetectedLevel(NamedTuple):
    name: str
    evidence: str
    """The variable or file that indicates the level, as a phrase for the user."""


def write_bdii_config(bdii_conf_path: Path, directory: Path) -> tuple[Path, list[str]]:
    """Write the configuration to `directory`. Return its path, and the notes to show to the user. No script is run."""
    bdii_conf_path = bdii_conf_path.absolute()
    content = _read_content(bdii_conf_path)
    settings = parse_settings(str(bdii_conf_path), content)
    files_by_kind = {kind: _list_files(settings.directories[kind], kind) for kind in DIRECTORY_KEYS}
    variables = _read_start_script_variables(bdii_conf_path) | parse_variables(str(bdii_conf_path), content)
    address = _get_slapd_address(variables, bdii_conf_path)
    level = _detect_level(variables, files_by_kind)
    delete_delay_seconds = get_integer(variables, "BDII_DELETE_DELAY", 0)

    config_path = directory / DEFAULT_FILE
    create_files({config_path: _format_config(bdii_conf_path, settings, address, level, delete_delay_seconds)})
    return config_path, list(_format_notes(settings, files_by_kind, address, level, delete_delay_seconds))


def _format_config(
    bdii_conf_path: Path,
    settings: BdiiSettings,
    address: Address,
    level: _DetectedLevel | None,
    delete_delay_seconds: int,
) -> str:
    lines = [
        "[ldap]",
        f"listen = {quote_toml_string(address)}",
        f'level = "{level.name}"' if level else '# level = "site"  # or "resource" or "top"',
        "",
        "[providers.bdii]",
        f"bdii = {quote_toml_string(bdii_conf_path)}",
        f"# ttl = {settings.ttl}  # seconds; the default is BDII_BREATHE_TIME",
        f"# timeout = {settings.timeout}  # the default is BDII_READ_TIMEOUT",
    ]
    if delete_delay_seconds > ProviderConfig.max_stale:
        lines.append(f"max_stale = {delete_delay_seconds}  # from BDII_DELETE_DELAY")
    return "\n".join(lines) + "\n"


def _format_notes(
    settings: BdiiSettings,
    files_by_kind: dict[str, list[Path]],
    address: Address,
    level: _DetectedLevel | None,
    delete_delay_seconds: int,
) -> Iterator[str]:
    file_counts = [f"{len(paths)} in {settings.directories[kind]}" for kind, paths in files_by_kind.items()]
    yield f"Found {', '.join(file_counts)}."

    clients = "only this host" if is_loopback(address.host) else "the address is not loopback, so other hosts"
    yield f"LDAP will listen on {address}, like BDII's slapd: {clients} can connect."

    if level:
        yield f"The level is {level.name}, based on {level.evidence}."
    else:
        yield "The level cannot be detected, so it defaults to site."

    if delete_delay_seconds:
        yield (
            "GLUEMan has no exact equivalent of BDII_DELETE_DELAY: a failing script's entries are served for "
            "max_stale, but an entry that a successful run omits is deleted immediately."
        )


def _read_content(path: Path) -> bytes:
    return read_file(path, str(path), MAX_SOURCE_BYTES).require_output()


def _list_files(directory: Path, kind: str) -> list[Path]:
    listing = list_directory(Path(), str(directory), kind).require_output()
    return [Path(name) for name in read_listing(str(directory), listing).document]


def _read_start_script_variables(bdii_conf_path: Path) -> Variables:
    variables: Variables = {}
    for name in _START_SCRIPT_FILES:
        path = bdii_conf_path.parent.parent / name
        # `is_file` is also false for a path that cannot be accessed, whose address must not be ignored.
        try:
            path.stat()
        except FileNotFoundError, NotADirectoryError:
            continue
        except OSError as error:
            raise SourceError("source-failed", str(path), f"cannot read the file: {error.strerror}") from None
        variables |= parse_variables(str(path), _read_content(path))
    return variables


def _get_slapd_address(variables: Variables, bdii_conf_path: Path) -> Address:
    values = {key: variable.value for key, variable in variables.items()}
    host = values.get("SLAPD_HOST", "0.0.0.0")
    if values.get("BDII_IPV6_SUPPORT") == "yes" and host == "0.0.0.0":
        host = values.get("SLAPD_HOST6", "::")
    bdii_port = get_integer(variables, "BDII_PORT", _DEFAULT_PORT)
    port = get_integer(variables, "SLAPD_PORT", bdii_port)
    # Parse the formatted address, to validate it as the configuration loader will.
    return parse_address(str(Address(host.strip("[]"), port)), f"{bdii_conf_path}: the address of slapd")


def _detect_level(variables: Variables, files_by_kind: dict[str, list[Path]]) -> _DetectedLevel | None:
    """Infer the level from the name of slapd's configuration, the names of the providers, or the static LDIF."""
    if "SLAPD_CONF" in variables and "top" in Path(variables["SLAPD_CONF"].value).name:
        return _DetectedLevel("top", "SLAPD_CONF")

    for level_name in "top", "site":
        for script_path in files_by_kind[PROVIDER]:
            if re.search(rf"provider-{level_name}\b", script_path.name):
                return _DetectedLevel(level_name, f"the provider {script_path.name}")

    dn_lines_by_path = {path: _read_dn_lines(path) for path in files_by_kind[LDIF]}
    for level_name, pattern in _DN_PATTERNS_BY_LEVEL.items():
        for path, dn_lines in dn_lines_by_path.items():
            if re.search(pattern, dn_lines, re.IGNORECASE):
                return _DetectedLevel(level_name, f"the DNs in {path.name}")
    return None


def _read_dn_lines(ldif_path: Path) -> bytes:
    """Return the unfolded "dn:" lines of `ldif_path`. An unreadable file has none; `glueman check` reports it."""
    try:
        content = _read_content(ldif_path)
    except SourceError:
        return b""
    unfolded_content = re.sub(rb"\r?\n ", b"", content)
    return b"\n".join(re.findall(rb"(?im)^dn:.*", unfolded_content))
