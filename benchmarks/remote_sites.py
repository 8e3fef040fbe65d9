"""Serve each file of a directory at /STEM, with gzip and an ETag, as a site's GLUEMan would. Other paths hang.

Usage: python -m benchmarks.remote_sites DIRECTORY PORT
"""

import asyncio
import gzip
import sys
from hashlib import sha256
from pathlib import Path

import uvloop
from aiohttp import web


def main() -> None:
    directory = Path(sys.argv[1])
    port = int(sys.argv[2])
    bodies = {path.stem: gzip.compress(path.read_bytes(), 1) for path in directory.iterdir()}
    etags = {name: f'"{sha256(body).hexdigest()[:32]}"' for name, body in bodies.items()}

    async def handle_request(request: web.Request) -> web.Response:
        name = request.match_info["name"]
        if name not in bodies:
            await asyncio.Event().wait()
        if request.headers.get("If-None-Match") == etags[name]:
            return web.Response(status=304)
        return web.Response(body=bodies[name], headers={"ETag": etags[name], "Content-Encoding": "gzip"})

    app = web.Application()
    app.router.add_get("/{name}", handle_request)
    web.run_app(
        app,
        host="127.0.0.1",
        port=port,
        backlog=1024,
        print=None,
        handler_cancellation=True,
        loop=uvloop.new_event_loop(),
    )


if __name__ == "__main__":
    main()
