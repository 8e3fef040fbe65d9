"""Name the owner of a publisher's data, and decide which data it inherits from its own earlier names.

Two CEs of one site have the same default `owner`, so the recorded name also says where a publisher runs:

    SITE/config-5d41402abc4b    a digest of the host name and the path of the configuration
    SITE/inputs-7d793037a076    a digest of the host name and the paths of the INPUTs, or for a pipe its services
    SITE                        an explicit `owner`, or the default of a release that had no suffix

The suffix changes when a configuration moves or a pattern matches other files. A publisher then recognizes its
earlier name by the services that were published under it. The other CE has other services, so its data is never
inherited. If a name has the services A and B, and a configuration publishes only A, then B may be obsolete or another
CE's. The configuration inherits A, and reports B.
"""

import json
import re
import shlex
import socket
from collections.abc import Callable, Collection, Iterable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from glueman.config import PublishConfig
from glueman.model.classes import DOMAIN, SERVICE, GlueClass
from glueman.model.urls import get_scheme
from glueman.publish.base import SyncRun
from glueman.snapshot.snapshot import Snapshot

type DataKey = tuple[GlueClass | None, str]
"""The top class and the ID of an entity, or None and the DN of an LDAP entry outside GLUE 2.0."""

_CONFIG_PREFIX = "/config-"
_INPUTS_PREFIX = "/inputs-"
_SUFFIX = re.compile(f"(({_CONFIG_PREFIX}|{_INPUTS_PREFIX})[0-9a-f]{{12}})?")


def compute_owner_suffix(config_path: Path | None, inputs: Sequence[str] = (), snapshot: Snapshot | None = None) -> str:
    """Return the suffix for a publisher of `inputs`, or if there are none, of the sources in `config_path`.

    `snapshot` is the data of `inputs`. It identifies those that are streams, whose names say nothing about the data.
    """
    if config_path and not inputs:
        prefix = _CONFIG_PREFIX
        identifiers = [str(config_path.resolve())]
    else:
        prefix = _INPUTS_PREFIX
        # A URL may contain a password, which a digest would not protect.
        identifiers = sorted(
            name.rpartition("@")[2] if get_scheme(name) else str(Path(name).resolve())
            for name in inputs
            if not _is_stream(name)
        )
        if snapshot is not None and any(map(_is_stream, inputs)):
            identifiers += _list_identifiers(snapshot)
    digest = sha256(json.dumps([socket.gethostname(), *identifiers]).encode()).hexdigest()
    return prefix + digest[:12]


def _is_stream(input_name: str) -> bool:
    path = Path(input_name)
    return input_name == "-" or path.is_fifo() or path.is_socket() or path.is_char_device()


def _list_identifiers(snapshot: Snapshot) -> list[str]:
    keys: list[DataKey] = [(entity.cls.top, entity.id) for entity in snapshot]
    keys += [(None, entry.dn) for entry in snapshot.list_foreign_entries() if not entry.is_structural]
    return sorted(identifier for _, identifier in _select_identifying_keys(keys))


class KeyResolver[K](NamedTuple):
    """Interprets the keys of one target's ownership records."""

    get_data_key: Callable[[K], DataKey | None]
    """Returns None for a key that identifies no data, such as that of an LDAP group."""
    find_service_id: Callable[[K], str | None]
    """Returns the ID of the service that the stored data is, or is part of."""


class Owner(NamedTuple):
    """The identity of one publisher in the ownership records."""

    base_name: str
    """The setting `owner`."""
    suffix: str
    name: str
    """The recorded name. It has the `suffix` unless `owner` is explicit."""

    @classmethod
    def from_settings(cls, settings: PublishConfig, suffix: str) -> Owner:
        return cls(settings.owner, suffix, settings.owner + suffix if settings.has_default_owner else settings.owner)

    def is_related(self, other_name: str) -> bool:
        """Return whether `other_name` is another name with the same base, and so may be an earlier one."""
        if other_name == self.name or not other_name.startswith(self.base_name):
            return False
        return bool(_SUFFIX.fullmatch(other_name, len(self.base_name)))

    def select_inherited_keys[K](
        self, other_name: str, other_keys: list[K], own_keys: Collection[K], resolver: KeyResolver[K], run: SyncRun
    ) -> list[K]:
        """Return the `other_keys` of the related `other_name` that the publisher of `own_keys` inherits."""
        other_suffix = other_name.removeprefix(self.base_name)
        if other_suffix == self.suffix:
            return other_keys
        other_identifiers = _select_identifying_keys(filter(None, map(resolver.get_data_key, other_keys)))
        own_identifiers = _select_identifying_keys(filter(None, map(resolver.get_data_key, own_keys)))
        has_inputs = self.suffix.startswith(_INPUTS_PREFIX)
        if has_inputs and other_identifiers and own_identifiers <= {(DOMAIN, self.base_name)}:
            # An empty INPUT is a request to delete data, but it does not say whose.
            hint = f"to replace it, pass --owner {other_name}"
            run.add_finding("publish-kept", f"the data of another owner is left unchanged; {hint}")
        if other_identifiers.isdisjoint(own_identifiers) or (has_inputs and other_suffix.startswith(_CONFIG_PREFIX)):
            return []
        # A pattern of INPUTs that matches fewer files has a subset of the services.
        has_fewer_inputs = has_inputs and own_identifiers <= other_identifiers
        if not other_suffix or has_fewer_inputs or other_identifiers <= own_identifiers:
            return other_keys

        # The other may be a running publisher, so inheriting its other services would delete them.
        _report_remaining_data(other_name, other_identifiers - own_identifiers, run)

        def is_shared(key: K) -> bool:
            service_id = resolver.find_service_id(key)
            return (SERVICE, service_id) in own_identifiers if service_id else key in own_keys

        return list(filter(is_shared, other_keys))


def _report_remaining_data(owner_name: str, keys: set[DataKey], run: SyncRun) -> None:
    identifiers = ", ".join(sorted(identifier for _, identifier in keys))
    run.add_finding(
        "publish-kept",
        f"the data of {identifiers} is left unchanged, because it has the owner {owner_name}, from which this run "
        "inherits only the data that both publish; to adopt it, add it to this publisher's sources; if it is obsolete, "
        f"publish the INPUT /dev/null with --owner {shlex.quote(owner_name)} --allow-empty to delete it",
    )


def _select_identifying_keys(keys: Iterable[DataKey]) -> set[DataKey]:
    """Return the services in `keys`. Without any, prefer other data to domains, which a site's publishers share."""
    all_keys = set(keys)
    services = {key for key in all_keys if key[0] is SERVICE}
    return services or {key for key in all_keys if key[0] is not DOMAIN} or all_keys
