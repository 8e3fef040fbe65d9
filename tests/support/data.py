"""Test data, and helpers that parse and inspect it."""

import textwrap

import glueman
from glueman.formats.registry import read_source
from glueman.model.classes import CLASSES, ENTITY
from glueman.snapshot.build import build_snapshot, build_update
from glueman.snapshot.snapshot import Snapshot

READABLE_FORMATS = ("ini", "xml", "xml-nested", "xml-arc", "ldif", "json")

SERVICE = """
[ComputingService]
ID = urn:ce
Type = org.example.ce
QualityLevel = production
AdminDomainID = SITE

[AdminDomain]
ID = SITE
"""
ENDPOINT = """
[ComputingEndpoint]
ID = urn:ce/endpoint
URL = https://ce.example.org/
InterfaceName = ogf.bes
QualityLevel = production
HealthState = ok
ServingState = production
ServiceID = urn:ce
"""
SHARE = """
[ComputingShare]
ID = urn:ce/share
ServingState = production
ServiceID = urn:ce
"""
# Every value that must stay private contains "secret".
PRIVATE = """
[ComputingActivity]
ID = urn:ce/secret-job
Name = secret-name
State = bes:running
Owner = /CN=secret-owner
ShareID = urn:ce/share
EndpointID = urn:ce/endpoint
Extension.Note = secret-note

[UserDomain]
ID = urn:vo
Member = /CN=secret-member
"""


def parse_source(text, source="test", format_name=None):
    return read_source(textwrap.dedent(text).encode() if isinstance(text, str) else text, source, format_name)


def make_snapshot(*texts, site=None):
    """Return the snapshot of `texts`, as sources named 0, 1 and so on."""
    return build_snapshot([parse_source(text, str(number)) for number, text in enumerate(texts)], site)


def make_update(before, sources, site=None):
    """Return the update that the builder would make from `before`, which is None at the start."""
    return build_update(Snapshot() if before is None else before, sources, site, generation=1)


def get_entity(snapshot, class_name, entity_id):
    return snapshot.get(CLASSES[class_name], entity_id)


def dump_contents(snapshot):
    """Return every attribute, extension and link, from both ends, in a form that can be compared."""
    return {(entity.cls.name, entity.id): entity.values | _get_links(snapshot, entity) for entity in snapshot}


def _get_links(snapshot, entity):
    links = {name: snapshot.get_link_ids(entity, link) for name, link in entity.cls.links.items()}
    return {name: ids for name, ids in links.items() if ids}


def get_codes(snapshot, *severities):
    return [finding.code for finding in glueman.validate(snapshot) if finding.severity in (severities or ("error",))]


def round_trip(snapshot, format_name):
    """Render `snapshot` and read the result. Return the new snapshot and the reported losses."""
    losses = []
    document = glueman.render(snapshot, format_name, losses=losses)
    return make_snapshot(document.encode()), losses


def _generate_values(attribute, seed):
    value_type = attribute.type
    if value_type.kind == "closed":
        values = value_type.values[seed % len(value_type.values) :] + value_type.values
    elif value_type.is_number:
        values = [seed + 1 if value_type.kind == "integer" else seed % 80 + 0.25]
    elif value_type.kind == "time":
        values = [f"2030-01-01T00:{seed // 60 % 60:02}:{seed % 60:02}Z"]
    else:
        prefixes = {"text": "Łódź <&> 'a' \"b\" \\ ", "open": "Kind", "local-id": "local"}
        prefix = prefixes.get(value_type.kind, "https://example.org/")
        values = [f"{prefix}{seed}z", f"{prefix}{seed}a"]
    return values[: 2 if attribute.is_multivalued else 1]


def build_full_site():
    """Return INI with two entities of every class, each with every attribute and link, and all values distinct."""
    lines = []
    seed = 0
    for cls in ENTITY.concrete_classes:
        for number in 1, 2:
            lines += ["", f"[{cls.name}]", f"ID = urn:{cls.name}/{number}", f"Extension.Colour = shade {seed}"]
            for name, attribute in cls.attributes.items():
                seed += 1
                if name != "ID":
                    lines += [f"{name} = {value}" for value in _generate_values(attribute, seed)]
            for name, link in cls.stored_links.items():
                target_class = cls.get_link_target(link).concrete_classes[0]
                if name == "ParentDomainID":
                    target_numbers = [1] if number == 2 else []
                else:
                    target_numbers = [1, 2] if link.is_multivalued else [number]
                lines += [f"{name} = urn:{target_class.name}/{target_number}" for target_number in target_numbers]
    return "\n".join(lines) + "\n"
