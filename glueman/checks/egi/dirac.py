"""Checks for queues that DIRAC's agent would not find in a BDII. DIRAC relies on conventions beyond the schema."""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from glueman.checks.egi.groups import EntityGroup
from glueman.checks.egi.violations import Violation
from glueman.model.classes import CLASSES, SERVICE
from glueman.model.data import load_package_toml
from glueman.model.entity import Entity
from glueman.model.errors import quote_excerpt
from glueman.snapshot.snapshot import Snapshot

_POLICY = CLASSES["Policy"]
_SHARE = CLASSES["Share"]
_HIDDEN_CODE = "dirac-hidden"
_UNKNOWN_CE_CODE = "dirac-unknown-ce"
_ARC_SHARE_ID = re.compile(r"urn:ogf.*ComputingShare:[^:]+:")
# The second alternative is the tree of a single service, which a site BDII moves below the site's domain.
_DN_WITH_SITE = re.compile(r"GLUE2DomainID=|GLUE2GroupID=(resource|services),o=glue$")
# The LDIF writer omits the endpoint key from a share whose ID has this prefix.
_LDAP_MAPPING = load_package_toml("realizations", "ldap/mapping.toml")
_ID_PREFIX_WITHOUT_ENDPOINT_KEY = _LDAP_MAPPING["omitted_keys"]["GLUE2ShareEndpointForeignKey"]


class _SkipReason(NamedTuple):
    """The code and message of the finding for a queue that DIRAC skips."""

    code: str
    message: str


_NO_VO_POLICY = _SkipReason(_HIDDEN_CODE, "DIRAC finds queues by VO; add a MappingPolicy with a Rule such as vo:atlas")
_NO_SITE = _SkipReason(
    _HIDDEN_CODE, "DIRAC skips entries with no site in their DN; put the service of this queue below an AdminDomain"
)
_NOT_HTCONDOR = _SkipReason(
    _UNKNOWN_CE_CODE,
    "DIRAC skips this queue: with GLUE2ShareEndpointForeignKey it must be an HTCondor-CE, whose endpoint ID ends in "
    "HTCondorCE; for ARC, start the queue's ID with urn:ogf:ComputingShare:, or publish LDIF without that key",
)
_NOT_ARC_PREFIX = "DIRAC skips this queue: without GLUE2ShareEndpointForeignKey it must be an ARC queue, with "
_NO_ARC_ID = _SkipReason(_UNKNOWN_CE_CODE, _NOT_ARC_PREFIX + "an ID such as urn:ogf:ComputingShare:HOST:QUEUE")
_NO_EMIES_ENDPOINT = _SkipReason(
    _UNKNOWN_CE_CODE, _NOT_ARC_PREFIX + "a GLUE2ComputingShareComputingEndpointForeignKey that contains emies"
)
_NO_MAPPING_QUEUE = _SkipReason(_UNKNOWN_CE_CODE, _NOT_ARC_PREFIX + "MappingQueue")


def check_dirac_shares(snapshot: Snapshot, group: EntityGroup) -> Iterator[Violation]:
    """Report, for each computing share in `group`, the first step of discovery at which DIRAC would skip it."""
    has_endpoint_key = group.has_foreign_key(_SHARE, "EndpointID")
    vo_share_ids = snapshot.memoize(_find_vo_share_ids, partial(_find_vo_share_ids, snapshot))
    siteless_service_ids = snapshot.memoize(_find_siteless_service_ids, partial(_find_siteless_service_ids, snapshot))
    find_vo_queues = partial(_find_vo_queues, snapshot, vo_share_ids)
    # The shares of one service have the same parent DN and endpoints.
    search_site_in_dn = cache(_DN_WITH_SITE.search)
    check_htcondor_convention = cache(_check_htcondor_convention)

    shares_by_reason: dict[_SkipReason, list[Entity]] = {}
    for share in group.entities:
        values = share.values
        parent_dn = share.fragments[0].parent_dn
        has_site = (
            search_site_in_dn(parent_dn) if parent_dn else siteless_service_ids.isdisjoint(values.get("ServiceID", ()))
        )
        reason: _SkipReason | None
        if share.id not in vo_share_ids:
            # Besides one share for each VO, ARC publishes a share with no policy for the entire queue.
            is_queue_total = _get_queue_key(share) in snapshot.memoize(_find_vo_queues, find_vo_queues)
            reason = None if is_queue_total else _NO_VO_POLICY
        elif not has_site:
            reason = _NO_SITE
        elif has_endpoint_key and (parent_dn or not share.id.startswith(_ID_PREFIX_WITHOUT_ENDPOINT_KEY)):
            reason = check_htcondor_convention(values.get("EndpointID", ()))
        else:
            reason = _check_arc_convention(share)
        if reason:
            shares_by_reason.setdefault(reason, []).append(share)

    for reason, shares in shares_by_reason.items():
        yield Violation(reason.code, reason.message, None, shares)


def _find_vo_share_ids(snapshot: Snapshot) -> set[str]:
    """Return the IDs of the shares that have a mapping policy with a rule for a VO."""

    # Many policies have the same rules.
    @cache
    def has_vo_rule(rules: tuple[str, ...]) -> bool:
        return any(rule.startswith(("vo:", "VO:")) for rule in rules)

    policies = snapshot.published[_POLICY].values()
    return {*policy.values.get("ShareID", ()) for policy in policies if has_vo_rule(policy.values["Rule"])}


def _get_queue_key(share: Entity) -> object:
    """Return a key that is equal for the shares of one batch queue."""
    return share.values.get("ServiceID"), share.values.get("MappingQueue", share.id)


def _find_vo_queues(snapshot: Snapshot, vo_share_ids: set[str]) -> set[object]:
    """Return the keys of the queues that have a share in `vo_share_ids`."""
    shares_by_id = snapshot.published[_SHARE]
    return {_get_queue_key(share) for share_id, share in shares_by_id.items() if share_id in vo_share_ids}


def _find_siteless_service_ids(snapshot: Snapshot) -> set[str]:
    services_by_id = snapshot.published[SERVICE]
    return {service_id for service_id, service in services_by_id.items() if "AdminDomainID" not in service.values}


def _check_htcondor_convention(endpoint_ids: tuple[str, ...]) -> _SkipReason | None:
    """Return why DIRAC would not recognize a share with `endpoint_ids` as an HTCondor-CE queue, or None."""
    for endpoint_id in endpoint_ids:
        if "." not in endpoint_id:
            message = f"DIRAC fails on an endpoint ID with no dot; put the host name in {quote_excerpt(endpoint_id)}"
            return _SkipReason(_HIDDEN_CODE, message)
    if any(endpoint_id.lower().endswith("htcondorce") for endpoint_id in endpoint_ids):
        return None
    return _NOT_HTCONDOR


def _check_arc_convention(share: Entity) -> _SkipReason | None:
    """Return why DIRAC would not recognize `share` as an ARC queue, or None."""
    if not _ARC_SHARE_ID.match(share.id):
        return _NO_ARC_ID
    if not any("emies" in endpoint_id for endpoint_id in share.values.get("EndpointID", ())):
        return _NO_EMIES_ENDPOINT
    if "MappingQueue" not in share.values:
        return _NO_MAPPING_QUEUE
    return None
