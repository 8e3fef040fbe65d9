"""Send the requests of commands to a running server.

The imports are lazy, so that a command that reads only files does not load the HTTP client.
"""

from collections.abc import Sequence
from pathlib import Path

from glueman.model.errors import GluemanError
from glueman.model.urls import REMOTE_SCHEMES, get_scheme, is_http_url
lazy from glueman.api import require_readable
lazy from glueman.config import Config
lazy from glueman.runtime.http import ClientOptions, Response, send_request_sync
lazy from glueman.runtime.tls import get_client_context
lazy from glueman.runtime.tokens import read_first_token
lazy from glueman.serve.server_info import read_server_info
lazy from glueman.snapshot.build import build_snapshot
lazy from glueman.snapshot.snapshot import Snapshot
lazy from glueman.sources.inputs import parse_url_input
lazy from glueman.sources.remote.urls import resolve_data_url
lazy from glueman.sources.run import RunOutput

type Credentials = dict[str, Path | None]
"""The values of `options.credentials`, by parameter name."""

_STATUSES_WITH_MESSAGE = (400, 404, 422)
"""The HTTP statuses for which a GLUEMan server sends an error message as plain text."""
_MAX_MESSAGE_BYTES = 1000


def build_client(token_file: Path | None, cert: Path | None, key: Path | None, ca: Path | None) -> ClientOptions:
    return ClientOptions(read_first_token(token_file), get_client_context(ca, cert, key) if cert or ca else True)


def build_input_client(inputs: Sequence[str], credentials: Credentials) -> ClientOptions | None:
    """Return the client options for all URLs in `inputs`, or None if `credentials` has no values."""
    if not any(credentials.values()):
        return None
    if not any(get_scheme(name) in REMOTE_SCHEMES for name in inputs):
        raise GluemanError(
            "--token-file, --cert, --key and --ca require a URL as input; a configured source has its own credentials"
        )
    return build_client(**credentials)


def find_running_server(config: Config) -> tuple[str, ClientOptions]:
    """Return the URL of the server that runs `config`, and the client options for that server."""
    server_info = read_server_info(config)
    if not server_info:
        raise GluemanError(
            f"no server is running for {config.path}, or {config.state_dir} is not readable; "
            "use --url to specify a server"
        )
    return server_info


def get_server_url(inputs: Sequence[str]) -> str | None:
    """Return the only input if it may be a GLUEMan server, which can evaluate a request only if it has all the data."""
    if len(inputs) != 1 or not is_http_url(inputs[0]):
        return None
    # A URL with its own query string identifies a document, and ARC's REST interface needs its own request headers.
    data_url = resolve_data_url(inputs[0])
    is_document_url = "?" in data_url or "/rest/1." in data_url
    return None if is_document_url else inputs[0]


def require_success(response: Response, url: str) -> None:
    """Raise an error unless `response` has status 200. Use the server's own error message if it sent one."""
    is_plain_text = response.headers.get("Content-Type", "").startswith("text/plain")
    if response.status in _STATUSES_WITH_MESSAGE and is_plain_text:
        raise GluemanError(response.body[:_MAX_MESSAGE_BYTES].decode(errors="replace").strip())
    if response.status != 200:
        raise response.to_error(url)


def fetch_data(url: str, credentials: Credentials, parameters: list[tuple[str, str]]) -> Response:
    """Send a GET request with the query `parameters` for the data at `url`, and return the successful response."""
    response = send_request_sync(build_client(**credentials), "GET", resolve_data_url(url), parameters)
    require_success(response, url)
    return response


def parse_snapshot(response: Response, url: str, site: str | None) -> Snapshot:
    """Build a snapshot from the document in `response`. Findings name `url` as their source."""
    source_data = parse_url_input(url, RunOutput(response.body), None)
    return require_readable(build_snapshot([source_data], site))
