"""The parameters of one fetch, for all protocols."""

from typing import NamedTuple

from glueman.runtime.http import ClientOptions
from glueman.sources.store.record import RunRecord


class FetchRequest(NamedTuple):
    url: str
    client: ClientOptions = ClientOptions()
    cached_record: RunRecord | None = None
    """The record of the cached output. Its ETag makes an HTTP request conditional."""
    site_name: str | None = None
    """The name of `url` in a site list."""
    has_glue2_line: bool = False
    """Whether the site list has another line for the GLUE 2.0 entries of that server."""
    listen_address: tuple[str, int] | None = None
    """The host and the port of this server's own LDAP listener."""
