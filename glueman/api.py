"""The functions of the Python interface, and the loading steps that the commands share with them."""

import gc
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from glueman.checks.profiles import collect_profile_findings
from glueman.formats.base import DIALECTS, LEVELS, RenderOptions
from glueman.formats.registry import find_format
from glueman.model.classes import Link
from glueman.model.entity import Entity
from glueman.model.errors import GluemanError, format_suggestion
from glueman.model.findings import Finding, Report
from glueman.model.values import parse_site_id
from glueman.snapshot.build import build_snapshot
from glueman.snapshot.identity import get_anonymous_identity
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.views import get_view
from glueman.sources.inputs import read_inputs
lazy from glueman.config import Config, load_config
lazy from glueman.formats.bes.embedding import parse_host_document
lazy from glueman.matching import Matches, MatchOptions, match_job
lazy from glueman.runtime.http import ClientOptions
lazy from glueman.snapshot.query import CompiledQuery, Query, split_comma_separated
lazy from glueman.sources.one_shot import load_source_data

type Input = str | os.PathLike[str]


def load(
    *inputs: Input,
    config: Input | None = None,
    format: str | None = None,
    site: str | None = None,
    activities: bool = False,
) -> Snapshot:
    """Load `inputs`, which are files, directories and URLs. Without any, load the sources of the file `config`.

    `config` defaults to ./glueman.toml. `format` overrides the detected format of `inputs`, and `site` is the
    AdminDomain of services that name none. Jobs and members from configured sources are omitted, unless `activities`
    or the configuration's `public_activities` is true.

    Raise `GluemanError` for an invalid configuration or an unreadable input. `validate` reports all other problems.
    """
    return load_snapshot(inputs, load_optional_config(inputs, config), format, site, activities)


def validate(
    snapshot: Snapshot, profile: str = "glue2", *, silence: Iterable[str] = (), list_all: bool = False
) -> list[Finding]:
    """Return the findings about data in `snapshot` that was dropped, was changed or is suspicious, by source and line.

    `profile` is "glue2" or "egi", and `silence` lists the codes to omit. The EGI profile summarizes its frequent
    findings, with their number in `Finding.repeats`, unless `list_all` is true.
    """
    with _pause_garbage_collector():
        return collect_profile_findings(snapshot, profile, silence, list_all)


def query(
    snapshot: Snapshot, class_name: str, *conditions: str, sort: str | Iterable[str] = (), limit: int | None = None
) -> list[Entity]:
    """Return up to `limit` entities of `class_name` and its subclasses that meet all `conditions`.

    A condition has the form "FreeSlots>=10". `sort` lists attributes; a leading - sorts in descending order.
    """
    sort_names = split_comma_separated([sort] if isinstance(sort, str) else sort)
    entities, _ = CompiledQuery(Query(class_name, conditions, sort=sort_names, limit=limit)).run(snapshot)
    return entities


def match(
    snapshot: Snapshot,
    job: str | bytes,
    *conditions: str,
    vo: str | None = None,
    ranking: str = "shortest-wait",
    close_to: str | Iterable[str] = (),
    strict: bool = False,
    explain: bool = True,
    limit: int | None = None,
    seed: int | None = None,
) -> Matches:
    """Return the shares that can run `job`, a JSDL or xRSL document, and meet all `conditions`, best first.

    `close_to` lists storage services. `strict` refuses a share for which a requirement cannot be evaluated. The
    refused shares are listed only if `explain` is true. Raise `GluemanError` if `job` is unreadable.
    """
    storage_services = (close_to,) if isinstance(close_to, str) else tuple(close_to)
    options = MatchOptions(vo, conditions, ranking, storage_services, strict, explain, limit, seed)
    return match_job(snapshot, job, options)


def linked(snapshot: Snapshot, entity: Entity, link_name: str) -> list[Entity]:
    """Return the published entities that `entity` links to by `link_name`, such as "ServiceID" or "MappingPolicyID"."""
    links = [field for field in entity.cls.find_fields(link_name) if isinstance(field, Link)]
    if not links:
        raise GluemanError(f"{entity.cls.name} has no link {link_name}{format_suggestion(link_name, entity.cls.links)}")
    return [*snapshot.get_linked(entity, link) for link in links]


def render(
    snapshot: Snapshot,
    format: str = "xml",
    *,
    level: str = "site",
    dialect: str = "sqlite",
    losses: list[Finding] | None = None,
) -> str:
    """Return `snapshot` as a document in `format`. `level` applies to LDIF, and `dialect` to SQL.

    Findings about the data that the format cannot represent are appended to `losses`.
    """
    _require_choice("level", level, LEVELS)
    _require_choice("dialect", dialect, DIALECTS)
    report = Report()
    with _pause_garbage_collector():
        document = "".join(find_format(format).render(snapshot, RenderOptions(level, dialect), report))
    if losses is not None:
        losses += report
    return document


def embed[Text: (bytes, str)](
    document: Text, snapshot: Snapshot, *, activities: bool = False, losses: list[Finding] | None = None
) -> Text:
    """Return the BES attributes `document`, bare or in a SOAP envelope, with `snapshot` replacing any GLUE in it.

    Jobs and members are omitted unless `activities` is true. If `document` is bytes, the result is UTF-8. Findings
    about the data that XML cannot represent are appended to `losses`. Raise `GluemanError` if `document` is invalid.
    """
    host_document = parse_host_document(document, "document")
    report = Report()
    with _pause_garbage_collector():
        view = get_view(snapshot, get_anonymous_identity(activities))
        text = "".join(host_document.embed_glue(view, report))
    if losses is not None:
        losses += report
    return text if isinstance(document, str) else text.encode()


def load_optional_config(inputs: Iterable[Input], path: Input | None) -> Config | None:
    """Load the configuration `path`. Without a `path`, load the default one, or return None if there are `inputs`."""
    if path:
        return load_config(os.fspath(path))
    return None if inputs else load_config()


def load_snapshot(
    inputs: tuple[Input, ...],
    config: Config | None,
    format_name: str | None = None,
    site: str | None = None,
    activities: bool = False,
    client: ClientOptions | None = None,
    allow_unreadable: bool = False,
) -> Snapshot:
    """Do what `load` does, with a `config` that is already loaded. `client` applies to the `inputs` that are URLs.

    With `allow_unreadable`, an unreadable input is reported as a finding instead of raising `GluemanError`.
    """
    site = parse_site_id(site) or (config.site if config else None)
    with _pause_garbage_collector():
        if inputs or not config:
            snapshot = build_snapshot(read_inputs(inputs, format_name, client), site)
            return snapshot if allow_unreadable else require_readable(snapshot)
        snapshot = build_snapshot(load_source_data(config), site)
        return get_view(snapshot, get_anonymous_identity(activities or config.public_activities))


def require_readable(snapshot: Snapshot) -> Snapshot:
    """Return `snapshot`. Raise `GluemanError` if any of its sources could not be read."""
    failures = [*data.findings for data in snapshot.sources if data.is_unavailable]
    if failures:
        raise GluemanError("\n".join(map(str, failures)))
    return snapshot


def _require_choice(parameter: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise GluemanError(f"unknown {parameter} {value}; expected one of {', '.join(choices)}")


@contextmanager
def _pause_garbage_collector() -> Iterator[None]:
    """Disable the cyclic garbage collector, and restore its state afterwards.

    Entities form no reference cycles, so the collections that their allocation triggers free nothing. They would add
    about 7% to the time to load, validate and render a grid. The pause is process-wide, so docs/python.md mentions it.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
