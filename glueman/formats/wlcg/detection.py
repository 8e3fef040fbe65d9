"""Distinguish WLCG's reports from GLUE JSON."""

from typing import Any

from glueman.model.errors import SourceError

_SRR_ONLY_KEYS = frozenset(
    {"implementation", "implementationversion", "storagecapacity", "storageendpoints", "storageshares"}
)


def reject_crr(document: tuple[tuple[str, Any], ...], source: str) -> None:
    """Raise SourceError if `document`, the key-value pairs from `parse_json`, is a compute resource report."""
    if any(key.lower() == "computingresources" for key, _ in document):
        message = "the input is a WLCG compute resource report (CRR); the format crr can be written, but not read"
        raise SourceError("unreadable", source, message, 1)


def is_srr(document: tuple[tuple[str, Any], ...]) -> bool:
    """Return whether `document`, the key-value pairs from `parse_json`, is a storage resource report."""
    # Class names are case-insensitive, so GLUE JSON can have the key "storageservice" too. The nested keys decide.
    services = [value for key, value in document if key.lower() == "storageservice" and isinstance(value, tuple)]
    return any(key.lower() in _SRR_ONLY_KEYS for service in services for key, _ in service)
