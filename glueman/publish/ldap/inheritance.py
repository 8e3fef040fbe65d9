"""Name the ownership files of one server, and move the records of an owner's earlier names to its own file."""

from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from glueman.config import Address
from glueman.ldap.dn import PARSED_DNS, get_rdn_class
from glueman.ldap.mapping import GROUP_ID
from glueman.model.classes import SERVICE
from glueman.publish.base import SyncRun, TargetError
from glueman.publish.ldap.ownership import OwnershipStore, open_ownership_store
from glueman.publish.owners import DataKey, KeyResolver, Owner

_STRUCTURAL_ATTRIBUTES = (GROUP_ID.lower(), "o", "mds-vo-name")
"""The RDN attributes of the entries that all publishers have in common."""


class OwnershipFiles:
    """The files in `state_dir` for the server at `address`, of which `path` is that of `owner`."""

    def __init__(self, state_dir: Path, address: Address, owner: Owner) -> None:
        self._owner = owner
        self._name_suffix = _quote_name(f"@{address}.sqlite")
        self.path = state_dir / "publish" / f"{_quote_name(owner.name)}{self._name_suffix}"

    def inherit_records(
        self, store: OwnershipStore, desired_keys: Collection[str], is_in_scope: Callable[[str], bool], run: SyncRun
    ) -> None:
        """Move the records of the owner's earlier names to `store`, if their key `is_in_scope`."""
        resolver = KeyResolver(_get_data_key, _find_service_id)
        for other_path in sorted(self.path.parent.glob("*.sqlite")):
            other_name = unquote(other_path.name.removesuffix(self._name_suffix))
            if not other_path.name.endswith(self._name_suffix) or not self._owner.is_related(other_name):
                continue
            # Waiting for the lock could deadlock. A skipped file only leaves its entries to another owner for this run.
            with suppress(TargetError), open_ownership_store(other_path, 0, run.is_dry_run) as other_store:
                other_store.load()
                other_keys = list(filter(is_in_scope, other_store.records))
                keys = self._owner.select_inherited_keys(other_name, other_keys, desired_keys, resolver, run)
                if not keys:
                    continue
                for key in keys:
                    store.records.setdefault(key, other_store.records.pop(key))
                # In this order, a crash leaves no entry without an owner.
                store.save()
                other_store.save()
                if not other_store.count_records():
                    other_path.unlink()


def _quote_name(name: str) -> str:
    return quote(name, safe="@:")


def _get_data_key(key: str) -> DataKey | None:
    """Convert the normalized DN `key`. An entity has the same result at every level of the tree."""
    parsed_dn = PARSED_DNS[key]
    top = get_rdn_class(parsed_dn)
    if top:
        return top, parsed_dn.value
    return None if parsed_dn.attribute.lower() in _STRUCTURAL_ATTRIBUTES else (None, key)


def _find_service_id(key: str) -> str | None:
    return PARSED_DNS[key].ids_by_class.get(SERVICE)
