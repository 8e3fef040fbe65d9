"""The entries that describe the server itself: the root DSE, the subschema, and BDII's o=infosys.

Each is served from a small directory of its own. `timestamp` is its createTimestamp and modifyTimestamp.
"""

import socket
from collections.abc import Iterable, Mapping

from glueman.formats.ldif.schema import AttributeType, get_definitions
from glueman.formats.ldif.tree import create_node
from glueman.ldap.dn import normalize_dn
from glueman.ldap.protocol import MANAGE_DSA_IT_OID, PAGED_RESULTS_OID, WHO_AM_I_OID
from glueman.model.entity import ForeignEntry
from glueman.serve.ldap.directory import Directory
from glueman.serve.ldap.entries import SUBSCHEMA_DN, Entry
from glueman.snapshot.snapshot import Snapshot

type _Attributes = Mapping[str, Iterable[object]]

INFOSYS_DN = "o=infosys"
_FEATURE_OIDS = (
    "1.3.6.1.4.1.4203.1.5.1",  # + selects all operational attributes.
    "1.3.6.1.4.1.4203.1.5.3",  # The constant filters (&) and (|).
)
_UNUSED_STATISTICS = ("FailedModifies", "FailedDeletes", "ReadTime", "PluginsTime", "QueryTime")
"""BDII's schema requires these attributes, but GLUEMan has no corresponding steps."""


def build_root_dse(timestamp: str, data_directory: Directory | None) -> Directory:
    root_dns = [entry.node.dn for entry in data_directory.list_children("")] if data_directory else []
    attributes: _Attributes = {
        "objectClass": ["top"],
        "namingContexts": dict.fromkeys([*root_dns, INFOSYS_DN]),
        "supportedLDAPVersion": [3],
        "supportedControl": [PAGED_RESULTS_OID, MANAGE_DSA_IT_OID],
        "supportedExtension": [WHO_AM_I_OID],
        "supportedFeatures": _FEATURE_OIDS,
        "vendorName": ["GLUEMan"],
    }
    return _build_directory(timestamp, {"": attributes})


def build_subschema(timestamp: str) -> Directory:
    attributes: dict[str, list[str]] = {
        "objectClass": ["top", "subschema"],
        "cn": ["Subschema"],
        "attributeTypes": [],
        "objectClasses": [],
    }
    for definition in get_definitions():
        name = "attributeTypes" if isinstance(definition, AttributeType) else "objectClasses"
        attributes[name].append(" ".join(line.strip() for line in definition.format_definition()))
    return _build_directory(timestamp, {SUBSCHEMA_DN: attributes})


def build_infosys(
    timestamp: str, data_directory: Directory, providers_seconds: float, update_seconds: float
) -> Directory:
    """Return the statistics of `data_directory`. Monitoring probes read `timestamp` as the time of the last update."""
    hostname = socket.gethostname()
    statistics = {
        "TotalEntries": len(data_directory.entries),
        "NewEntries": data_directory.change_counts.added,
        "ModifiedEntries": data_directory.change_counts.modified,
        "DeletedEntries": data_directory.change_counts.deleted,
        "FailedAdds": sum(map(len, data_directory.snapshot.withheld.values())),
        "ProvidersTime": int(providers_seconds),
        "DBUpdateTime": int(update_seconds),
        "UpdateTime": int(providers_seconds + update_seconds),
        **dict.fromkeys(_UNUSED_STATISTICS, 0),
    }
    attributes_by_dn: dict[str, _Attributes] = {
        INFOSYS_DN: {"objectClass": ["organization"], "o": ["infosys"]},
        f"Hostname={hostname},{INFOSYS_DN}": {
            "objectClass": ["UpdateStats"],
            "Hostname": [hostname],
            **{name: [value] for name, value in statistics.items()},
        },
    }
    return _build_directory(timestamp, attributes_by_dn)


def _build_directory(timestamp: str, attributes_by_dn: Mapping[str, _Attributes]) -> Directory:
    """Return a directory in which the first entry of `attributes_by_dn` is the parent of the others."""
    directory = Directory(Snapshot(), "")
    for dn, attributes in attributes_by_dn.items():
        pairs = tuple((name, str(value)) for name, values in attributes.items() for value in values)
        node = create_node(dn, ForeignEntry(dn, pairs, "", 0, is_private=False, is_structural=True))
        key = normalize_dn(dn)
        directory.entries[key] = Entry(key, node, timestamp, timestamp)
    root_key, *child_keys = directory.entries
    directory.children = {root_key: child_keys}
    return directory
