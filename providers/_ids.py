"""Build the entity IDs of the providers host, modules, storage and endpoint."""

import os
from urllib.parse import quote


def build_base_id(name: str) -> str:
    return f"urn:glue2:{quote(name)}"


def build_manager_id(name: str) -> str:
    """Return the ID of the ComputingManager that the host provider publishes for `name`."""
    return f"{build_base_id(name)}/computing/manager"


def build_child_id(parent_id: str, category: str, name: str) -> str:
    return f"{parent_id}/{category}/{quote(os.fsencode(name), safe='')}"
