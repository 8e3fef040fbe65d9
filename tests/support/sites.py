"""A site directory with its configuration, and a GLUEMan server for it."""

import http.client
import json
import re
import subprocess
import textwrap
from contextlib import closing, contextmanager
from itertools import count
from typing import NamedTuple

from tests.support.forking import ForkedProcess, can_fork
from tests.support.system import GLUEMAN, run_glueman, wait_until


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return json.loads(self.body)


class Server:
    def __init__(self, process, log_path, tls):
        self.process = process
        self._log_path = log_path
        self.tls = tls
        match = wait_until(lambda: re.search(r"listening on (https?://127.0.0.1:(\d+))", self.log) or process.poll())
        assert process.poll() is None, self.log
        self.url = match[1]
        self.port = int(match[2])

    @property
    def log(self):
        return self._log_path.read_text()

    def request(self, method, path, body=None, headers=None, tls=None):
        tls = tls or self.tls
        if tls:
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60, context=tls)
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        with closing(connection):
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())

    def get(self, path, headers=None, tls=None):
        return self.request("GET", path, None, headers, tls)

    def get_source_status(self, name):
        return next(source for source in self.get("/status").json()["sources"] if source["name"] == name)


class Site:
    def __init__(self, directory):
        self.directory = directory
        self.config = directory / "glueman.toml"
        self._server_numbers = count(1)

    def write(self, name, text):
        """Write the file `name` atomically, since a server may be reading it. Return its path."""
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        temp_file = path.with_name(".temp_file")
        temp_file.write_text(textwrap.dedent(text), encoding="utf-8")
        temp_file.chmod(0o755 if text.startswith("#!") else 0o600)
        return temp_file.replace(path)

    def write_script(self, name, body):
        return self.write(name, "#!/bin/sh\n" + textwrap.dedent(body))

    def configure(self, text):
        self.write(self.config.name, text)

    def run(self, *arguments, **options):
        return run_glueman(*arguments, cwd=self.directory, **options)

    @contextmanager
    def serve(self, *options, ready=True, tls=None):
        """Run `glueman serve`, with `ready` until it has data. `tls` is the client's SSL context, if TLS is enabled."""
        # A site may have two servers at once.
        log_path = self.directory / f"serve-{next(self._server_numbers)}.log"
        arguments = ["serve", "--listen", "127.0.0.1:0", *options]
        with log_path.open("w") as log:
            if can_fork():
                process = ForkedProcess(["glueman", *arguments], log_path, log_path, cwd=self.directory)
            else:
                process = subprocess.Popen([*GLUEMAN, *arguments], cwd=self.directory, stdout=log, stderr=log)
        try:
            server = Server(process, log_path, tls)
            if ready:
                wait_until(lambda: server.get("/status").json()["ready"])
            yield server
        finally:
            process.terminate()
            process.wait(30)
        assert "Traceback" not in server.log, server.log.partition("Traceback")[2][:3000]
