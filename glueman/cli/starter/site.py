"""Write an initial glueman.toml and site.ini for the software that is installed on this machine."""

import socket
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import quote

from glueman.cli.starter import facts
from glueman.cli.starter.detection import Installation, ModuleSetup, detect_batch_systems, detect_modules
from glueman.cli.starter.files import create_files, quote_toml_string
from glueman.cli.starter.hints import format_next_command
from glueman.config import DEFAULT_FILE
from glueman.formats.ini.writer import quote_value
from glueman.model.values import parse_site_id

_SITE_FILE_NAME = "site.ini"
_REQUIRED_HEADING = "The EGI profile requires the following. Uncomment each key, and add its value."
_NODES_HEADING = "Set these only if `glueman validate --profile egi` reports that they are missing."
_OPTIONAL_HEADING = "The following are optional."
_SITE_FACTS = frozendict(
    {"[Contact]": "The address of the administrators", "[Location]": "The place, country and coordinates of the site"}
)

_CONFIG_HEADER_TEMPLATE = """\
# Paths are relative to this file. `glueman check` runs each provider and summarizes its output.

# The name of the site. If you change it, change it in {site_file_name} too.
site = {site}

# Only this machine can connect. To accept connections from other hosts, listen on 0.0.0.0 or [::].
[http]
listen = "127.0.0.1:5988"
"""
_HOST_TABLE = """\
# No batch system was found, so this provider describes the machine: its processors, memory and file systems.
[providers.host]
builtin = "host"
"""
_STORAGE_TABLE = """\
# If the site offers storage, uncomment this table too.
# [providers.storage]
# builtin = "storage"
"""
_MODULES_TABLE_TEMPLATE = """\
# The software in the module trees of MODULEPATH. Remove any tree that is private, or that a job does not start with.
[providers.modules]
builtin = "modules"
ttl = 3600
timeout = 300
options.paths = {paths}
"""
_MODULES_MANAGER_TEMPLATE = """\
# The software belongs to the batch system of this provider.
options.manager_from = "{provider_name}"
"""
_STATIC_TABLE = f"""\
# Static data that no program can measure. This source is last, so it can also override the values of other providers.
[providers.site]
file = "{_SITE_FILE_NAME}"
"""
_SITE_FILE_TEMPLATE = """\
# A change to this file is served within a second. `glueman explain AdminDomain` lists the attributes.

[AdminDomain]
ID = {site}
# Description =
# WWW =

# Federations such as EGI require a contact and a location. Fill in these sections, and uncomment them.
# Detail is a URL, such as mailto:admin@example.org. Latitude and Longitude are in degrees north and east.

# [Contact]
# ID = {id_prefix}/contact/sysadmin
# Type = sysadmin
# Detail =
# DomainID = {site}

# [Location]
# ID = {id_prefix}/location
# Place =
# Country =
# Latitude =
# Longitude =
# DomainID = {site}
"""


def write_site(directory: Path, site: str | None) -> list[str]:
    """Write both files to `directory`, and return the lines to show to the user. `site` defaults to the host name."""
    site = parse_site_id(site) or socket.gethostname()
    installations = detect_batch_systems()
    modules = detect_modules()

    config_path = directory / DEFAULT_FILE
    config_text = _format_config(site, installations, modules)
    site_file_path = directory / _SITE_FILE_NAME
    site_file_text = _SITE_FILE_TEMPLATE.format(site=quote_value(site), id_prefix=f"urn:glue2:{quote(site)}")
    create_files({config_path: config_text, site_file_path: site_file_text})
    return [
        *_describe_detected_software(installations, modules),
        f"Wrote {config_path} and {site_file_path} for the site {site}.",
        "",
        *_describe_required_facts(installations),
        "",
        format_next_command(directory, "serve"),
    ]


def _describe_detected_software(installations: list[Installation], modules: ModuleSetup | None) -> Iterator[str]:
    for index, installation in enumerate(installations):
        note = "; its provider is commented out" if index > 0 else ""
        yield f"Found {installation.batch_system.provider_name}: {installation.command_path}{note}"
    if not installations:
        yield "Found no batch system on PATH, so this machine itself is published."
    if modules:
        yield from (f"Found modules: {tree}" for tree in modules.trees)


def _describe_required_facts(installations: list[Installation]) -> Iterator[str]:
    if installations:
        batch_table = f"{DEFAULT_FILE}, [providers.{installations[0].batch_system.provider_name}]"
        facts_by_heading: dict[str, tuple[facts.Fact, ...]] = {
            batch_table: facts.BATCH,
            f"{batch_table}, if the nodes do not report them": facts.NODES,
            f"{DEFAULT_FILE}, [providers.storage], if the site offers storage": facts.STORAGE,
        }
    else:
        facts_by_heading = {f"{DEFAULT_FILE}, [providers.host]": facts.HOST}
    descriptions_by_heading: dict[str, Mapping[str, str]] = {
        heading: {fact.key: fact.description for fact in table_facts}
        for heading, table_facts in facts_by_heading.items()
    }
    descriptions_by_heading[_SITE_FILE_NAME] = _SITE_FACTS
    key_width = max(len(key) for descriptions in descriptions_by_heading.values() for key in descriptions)

    yield "For EGI, fill in the commented lines for these facts, which no provider can measure."
    for heading, descriptions in descriptions_by_heading.items():
        yield f"In {heading}:"
        yield from (f"  {key:{key_width}}  {description}" for key, description in descriptions.items())
    yield "`glueman validate --profile egi` shows what is still missing."


def _format_config(site: str, installations: list[Installation], modules: ModuleSetup | None) -> str:
    sections = [_CONFIG_HEADER_TEMPLATE.format(site=quote_toml_string(site), site_file_name=_SITE_FILE_NAME)]
    if installations:
        sections.append(_format_enabled_table(installations[0]))
        sections += map(_format_disabled_table, installations[1:])
    else:
        sections.append(_HOST_TABLE + facts.format_placeholders(_REQUIRED_HEADING, facts.HOST))
    if modules:
        sections.append(_format_modules_table(modules, installations[0] if installations else None))
    if installations:
        sections.append(_format_storage_table())
    sections.append(_STATIC_TABLE)
    return "\n".join(sections)


def _format_enabled_table(installation: Installation) -> str:
    batch_system = installation.batch_system
    return (
        f"# Queues, nodes and job counts. Enabled because {batch_system.command} is on PATH.\n"
        + _format_provider_table(installation)
        + facts.format_placeholders(_REQUIRED_HEADING, facts.BATCH)
        + facts.format_placeholders(_NODES_HEADING, facts.NODES)
        + facts.format_placeholders(_OPTIONAL_HEADING, facts.BATCH_OPTIONAL)
    )


def _format_disabled_table(installation: Installation) -> str:
    command = installation.batch_system.command
    comment = f"# {command} is also on PATH. If that batch system runs the jobs, enable this provider instead.\n"
    return comment + textwrap.indent(_format_provider_table(installation), "# ")


def _format_provider_table(installation: Installation) -> str:
    name = installation.batch_system.provider_name
    return f'[providers.{name}]\nbuiltin = "{name}"\n{_format_env(installation.env)}'


def _format_storage_table() -> str:
    return (
        _STORAGE_TABLE
        + facts.format_placeholders(_REQUIRED_HEADING, facts.STORAGE)
        + facts.format_placeholders(_OPTIONAL_HEADING, facts.STORAGE_OPTIONAL)
    )


def _format_modules_table(modules: ModuleSetup, installation: Installation | None) -> str:
    table = _MODULES_TABLE_TEMPLATE.format(paths=_format_paths(modules.trees))
    if modules.tool:
        table += f'options.tool = "{modules.tool}"\n'
    if modules.rc_files:
        table += f"options.rc_files = {_format_paths(modules.rc_files)}\n"
    table += _format_env(modules.env)
    if installation:
        table += _MODULES_MANAGER_TEMPLATE.format(provider_name=installation.batch_system.provider_name)
    return table


def _format_paths(paths: Iterable[Path]) -> str:
    return f"[{', '.join(map(quote_toml_string, paths))}]"


def _format_env(env: Mapping[str, str]) -> str:
    return "".join(f"env.{name} = {quote_toml_string(value)}\n" for name, value in env.items())
