"""What a client may read in the console. Every decision that depends on its `Identity` is made here."""

from functools import cached_property
from typing import Any

from glueman.model.classes import CLASSES, GlueClass
from glueman.model.entity import Entity
from glueman.model.findings import Finding, get_finding_codes
from glueman.model.urls import redact_secrets
from glueman.serve.console.state import ConsoleState
from glueman.serve.console.urls import build_entity_url, build_url
from glueman.snapshot.identity import Identity, Permission
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.views import get_view
from glueman.sources.provider import Provider
from glueman.sources.proxy.proxy import ProviderProxy
from glueman.sources.status import get_provider_details

_PUBLIC_MESSAGE_CODES = frozenset(
    {
        "abstract-class",
        "adjusted-value",
        "assumed-value",
        "bad-value",
        "class-clash",
        "conflict",
        "dangling-link",
        "doubtful-value",
        "expired",
        "link-loop",
        "missing-attribute",
        "missing-link",
        "not-in-model",
        "not-utf8",
        "parent-elsewhere",
        "placeholder",
        "repeated-id",
        "suspicious-unit",
        "unknown-attribute",
        "wrong-link-class",
    }
)
"""The codes whose messages quote only entity data. Others may quote a path, a URL, stderr or a raw line."""


class ConsoleView:
    """The part of a `ConsoleState` that `identity` may read. Pages have no other access to the state."""

    def __init__(self, state: ConsoleState, identity: Identity) -> None:
        self._state = state
        self.identity = identity
        self.can_read_private_data = identity.has_permission(Permission.READ_PRIVATE_DATA)
        self.can_read_diagnostics = identity.has_permission(Permission.READ_DIAGNOSTICS)
        self.can_refresh = identity.has_permission(Permission.REFRESH)
        self.findings = state.full_findings if self.can_read_private_data else state.public_findings
        self.change_log = state.full_change_log if self.can_read_private_data else state.public_change_log
        self.start_time = state.start_time
        self.totals = state.totals
        self.source_labels = state.source_labels
        """For lookups. To display a source, use `format_source_name`."""
        self.search_indexes = state.search_indexes
        """For `LazyListing`, which yields only the IDs that are also in `snapshot`."""

    @cached_property
    def snapshot(self) -> Snapshot:
        """The only source of entities for a page. It is lazy, so that a public view is built off the event loop."""
        return get_view(self._state.snapshot, self.identity)

    def get_class_sizes(self) -> dict[GlueClass, int]:
        """Return the number of published entities of each concrete class."""
        return {
            cls: index.size
            for cls, index in self.search_indexes.items()
            if self.can_read_private_data or not cls.is_private
        }

    def find_entity(self, top: GlueClass, entity_id: str) -> Entity | None:
        """Return the published or withheld entity with `entity_id` in the top class `top`, or None."""
        snapshot = self.snapshot
        return snapshot.published.get(top, {}).get(entity_id) or snapshot.withheld.get(top, {}).get(entity_id)

    def is_published(self, entity: Entity) -> bool:
        return self.snapshot.get(entity.cls, entity.id) is entity

    def can_read_values(self, entity: Entity) -> bool:
        # No other route exposes a withheld entity, and it may be a job that was given the wrong class.
        return self.can_read_diagnostics or self.is_published(entity)

    def has_synthesized_health_state(self, endpoint: Entity) -> bool:
        """Return whether GLUEMan, and not a source, set the HealthState of `endpoint`."""
        return (endpoint.cls.top, endpoint.id) in self.snapshot.synthesized_keys

    def can_read_message(self, finding: Finding) -> bool:
        return self.can_read_diagnostics or (finding.code in _PUBLIC_MESSAGE_CODES and finding.id is not None)

    def find_entity_url(self, finding: Finding) -> str | None:
        """Return the URL of the entity that `finding` is about, or None if that entity has no page."""
        cls = CLASSES.get(finding.class_name or "")
        entity_id = finding.id or ""
        if cls and self.find_entity(cls.top, entity_id):
            return build_entity_url(cls.name, entity_id)
        return None

    def format_source_name(self, source: str) -> str:
        """Return `source` itself, which may be a path or a URL, or else its public label."""
        return source if self.can_read_diagnostics else self.source_labels.format_label(source)

    def find_source_url(self, source: str) -> str | None:
        """Return the URL of the page of `source`, or None if it has no page."""
        label = self.source_labels.by_source.get(source)
        if label and label.provider:
            return build_url("/source", provider=label.provider, number=label.number)
        return None

    def count_source_entities(self, source: str) -> int:
        label = self.source_labels.by_source.get(source)
        return label.entity_counts.get_visible(not self.can_read_private_data) if label else 0

    def describe_failure(self, proxy: ProviderProxy) -> str:
        """Return why `proxy` is not ok: its failure message, or else the first sentence that explains the code."""
        record = proxy.state.record
        if record.failure_code and self.can_read_diagnostics:
            return record.failure_message
        explanation = get_finding_codes()[record.failure_code or "upstream-stale"]["about"]
        return explanation.partition(". ")[0] + "."

    def describe_location(self, provider: Provider, proxy: ProviderProxy | None) -> dict[str, Any]:
        """Return the command, path or URL of a source of `provider`, by setting."""
        if not self.can_read_diagnostics:
            return {}
        details = get_provider_details(provider)
        location = {key: value for key, value in details.items() if key not in ("problems", "stderr")}
        # A source that comes from a list of sites has a URL of its own.
        if proxy and (url := proxy.get_url()):
            location["url"] = redact_secrets(url)
        return location

    def get_stderr(self, proxy: ProviderProxy) -> str:
        return proxy.state.stderr if self.can_read_diagnostics else ""
