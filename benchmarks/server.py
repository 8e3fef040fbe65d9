"""Run `glueman serve` on free loopback ports, and send HTTP requests to it."""

import http.client
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import GLUEMAN, check_result, reserve_port, run_in_background, wait_until, wait_until_idle


class Request(NamedTuple):
    path: str
    body: str | None = None
    headers: frozendict[str, str] = frozendict()


class Server(NamedTuple):
    """A running `glueman serve`. Each request uses a new connection."""

    pid: int
    http_port: int
    ldap_port: int
    config_path: Path

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.http_port}"

    def send(self, request: Request, method: str | None = None) -> bytes:
        """Return the response body. Raise RuntimeError unless the status is 200.

        The default `method` is POST if `request` has a body, and otherwise GET.
        """
        if method is None:
            method = "POST" if request.body else "GET"
        with closing(http.client.HTTPConnection("127.0.0.1", self.http_port, timeout=600)) as connection:
            connection.request(method, request.path, request.body, request.headers)
            response = connection.getresponse()
            body = response.read()
            check_result(response.status == 200, f"{request.path:.200}: status {response.status}: {body[:500]!r}")
            return body

    def try_get(self, path: str) -> bytes:
        """Return the response body for `path`, or b"" if the status is not 200."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.http_port, timeout=300)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.read() if response.status == 200 else b""

    def is_healthy(self) -> bool:
        return bool(self.try_get("/healthz"))

    def wait_until_ready(self) -> None:
        """Wait until the server is healthy and has finished its background work."""
        wait_until(self.is_healthy, interval_seconds=0.05)
        wait_until_idle(self.pid)


@contextmanager
def run_server(provider_settings: str, state_directory: Path = Path("state")) -> Iterator[Server]:
    """Run a server whose only provider, `grid`, has the TOML `provider_settings`.

    The default `state_directory` is relative to the temporary configuration, so the server starts with no stored state.
    """
    with tempfile.TemporaryDirectory() as directory:
        config_path = Path(directory, "glueman.toml")
        http_port = reserve_port()
        ldap_port = reserve_port()
        config_path.write_text(
            f"state_dir = '{state_directory}'\n"
            f"http.listen = '127.0.0.1:{http_port}'\n"
            f"ldap = {{ listen = '127.0.0.1:{ldap_port}', level = 'top' }}\n"
            f"[providers.grid]\n{provider_settings}\n"
        )
        with run_in_background(GLUEMAN, "serve", "-c", config_path, port=http_port) as pid:
            yield Server(pid, http_port, ldap_port, config_path)


def serve_directory(directory: Path) -> AbstractContextManager[Server]:
    """Run a server that has each file in `directory` as a source."""
    return run_server(f"file = '{directory.resolve()}/*'")
