"""The components of a running server, which the handlers of all protocols share."""

from aiohttp import web

from glueman.checks.links import prepare_incremental_check
from glueman.config import Config
from glueman.publish.manager import PublisherManager
from glueman.serve.authentication import Authenticator
from glueman.serve.documents import DocumentCache
from glueman.serve.executors import Executors
from glueman.serve.xpath import XPathEvaluator
from glueman.snapshot.identity import ANONYMOUS, Identity
from glueman.snapshot.provenance import PROVENANCE_HEADER, exclude_shadowed_entries
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.update import SnapshotUpdate
from glueman.snapshot.views import get_update_view, get_view
from glueman.sources.builder import SnapshotBuilder
from glueman.sources.finding_logger import FindingLogger
from glueman.sources.scheduler import ProviderScheduler


class Service:
    """Creates and connects the components, and selects the view for each request. The daemon starts and stops them."""

    def __init__(self, config: Config) -> None:
        self.authenticator = Authenticator(config.http)
        self.executors = Executors()
        self.documents = DocumentCache(self.executors.documents)
        self.xpath = XPathEvaluator(self.executors.xpath)
        self.scheduler = ProviderScheduler(config)
        self.builder = SnapshotBuilder(self.scheduler)
        self.publishers = PublisherManager(self.scheduler, self.builder)
        self.builder.subscribe(_build_public_view, before_serving=True)
        self.builder.subscribe(_prepare_link_checks, before_serving=True)
        # The publishers come first, so that a slow or failing subscriber does not delay the targets.
        self.builder.subscribe(self.publishers.handle_update)
        self.builder.subscribe(FindingLogger().log_update)

    @property
    def config(self) -> Config:
        return self.scheduler.config

    def get_identity(self, request: web.Request) -> Identity:
        """Return who sent `request`. Raise HTTPUnauthorized for an unknown token."""
        return self.authenticator.authenticate(request) or self.config.anonymous_identity

    def get_current_view(self, identity: Identity) -> Snapshot | None:
        """Return the served snapshot as `identity` may read it, or None until the first one is built."""
        snapshot = self.builder.snapshot
        return None if snapshot is None else get_view(snapshot, identity)

    def require_current_view(self, identity: Identity) -> Snapshot:
        """Return `get_current_view(identity)`, or raise HTTPServiceUnavailable if there is none yet."""
        snapshot = self.get_current_view(identity)
        if snapshot is None:
            raise web.HTTPServiceUnavailable(text="not all sources have responded yet\n", headers={"Retry-After": "1"})
        return snapshot

    def require_view(self, request: web.Request) -> Snapshot:
        """Return the data that the sender of `request` may read."""
        snapshot = self.require_current_view(self.get_identity(request))
        return exclude_shadowed_entries(snapshot) if PROVENANCE_HEADER in request.headers else snapshot


def _prepare_link_checks(update: SnapshotUpdate) -> None:
    prepare_incremental_check(update)
    # An anonymous request for /status checks the public view. The first snapshot is checked in full anyway.
    if update.before.sources:
        prepare_incremental_check(get_update_view(update, ANONYMOUS))


def _build_public_view(update: SnapshotUpdate) -> None:
    """Build the view in the builder's thread. In the first anonymous request, it would block the event loop."""
    get_view(update.after, ANONYMOUS)
