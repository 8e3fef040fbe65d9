"""Parses the response of a remote source, and removes data from it by provenance."""

from collections.abc import Iterable

from glueman.formats.reading import SourceDataBuilder
from glueman.formats.registry import detect_file_format, read_source
from glueman.ldap.dn import normalize_dn
from glueman.model.classes import CLASSES, GlueClass
from glueman.model.entity import EntityFragment
from glueman.model.findings import Finding
from glueman.model.urls import get_scheme, redact_secrets
from glueman.snapshot.provenance import SERVER_ID, split_preamble
from glueman.snapshot.source_data import Provenance, SourceData
from glueman.sources.remote.own_tree import LoopOrigin
lazy from glueman.formats.bes.client import parse_plain_attributes, read_attributes
lazy from glueman.sources.remote.ldap import convert_to_ldif


def parse_response(
    url: str, output: bytes, source: str, format_name: str | None = None, default_class: GlueClass | None = None
) -> SourceData:
    """Parse `output`, which was fetched from `url`. Raise SourceError if it is unreadable.

    `format_name` and `default_class` apply only to plain HTTP.
    """
    origin, document = split_preamble(output, source)
    scheme = get_scheme(url)
    if scheme.startswith("ldap"):
        data = read_source(convert_to_ldif(document, source), source, "ldif")
    elif scheme.startswith("bes+"):
        data = _parse_bes_response(url, document, source)
    else:
        data = read_source(document, source, format_name or _detect_url_format(url), default_class)
    return data._replace(origin=origin)


def _detect_url_format(url: str) -> str | None:
    """Return the format that the file extension in `url` implies. A URL with a query implies none."""
    if "?" in url:
        return None
    host_and_path = url.partition("://")[2]
    return detect_file_format(host_and_path.partition("/")[2])


def _parse_bes_response(url: str, document: bytes, source: str) -> SourceData:
    attributes = parse_plain_attributes(document, source)
    if attributes is None:
        return read_source(document, source, "xml")  # The response embeds GLUE.
    # The URL becomes a public ID, so it must contain no password or query.
    service_url = redact_secrets(url)[len("bes+") :].partition("?")[0]
    builder = SourceDataBuilder(source)
    read_attributes(attributes, service_url, builder)
    return builder.finish()


def remove_looped_data(data: SourceData) -> SourceData:
    """Return `data` without what has already passed through this server, and came back in a loop of aggregators."""
    assert data.origin
    if data.origin.server == SERVER_ID:
        return SourceData(data.source, origin=data.origin._replace(provenance=()))
    looped_routes = [route for route in data.origin.provenance if SERVER_ID in route.via]
    if any(route.via[0] == SERVER_ID for route in looped_routes):
        data = data._replace(origin=LoopOrigin(*data.origin))
    return remove_routes(data, looped_routes)


def remove_routes(data: SourceData, routes: Iterable[Provenance]) -> SourceData:
    """Return `data` without the entities, entries and findings that came by `routes`, a subset of its provenance."""
    assert data.origin
    # A Provenance is not hashable, and comparing two would compare all their IDs.
    removed_routes = {id(route): route for route in routes}
    if not removed_routes:
        return data
    removed_keys = {
        (class_name, entity_id)
        for route in removed_routes.values()
        for class_name, entity_ids in route.names.items()
        for entity_id in entity_ids
    }

    def has_removed_target(fragment: EntityFragment) -> bool:
        for name, values in fragment.values.items():
            link = fragment.cls.links.get(name)
            if link and any((link.target.top.name, target_id) in removed_keys for target_id in values):
                return True
        return False

    def is_fragment_retained(fragment: EntityFragment) -> bool:
        if (fragment.cls.top.name, fragment.id) in removed_keys:
            return False
        # A reference-only fragment stores a link that its target declared, so it is removed with that target.
        return not (fragment.is_reference_only and has_removed_target(fragment))

    def is_about_removed_entity(finding: Finding) -> bool:
        return finding.class_name in CLASSES and (CLASSES[finding.class_name].top.name, finding.id) in removed_keys

    provenance = tuple(route for route in data.origin.provenance if id(route) not in removed_routes)
    return data._replace(
        fragments=tuple(filter(is_fragment_retained, data.fragments)),
        entries=tuple(entry for entry in data.entries if ("", normalize_dn(entry.dn)) not in removed_keys),
        findings=tuple(finding for finding in data.findings if not is_about_removed_entity(finding)),
        origin=data.origin._replace(provenance=provenance),
    )
