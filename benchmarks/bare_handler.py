"""The baseline of the `http` suite: an aiohttp server that responds to every request with the bytes of one file.

Usage: python -m benchmarks.bare_handler PORT FILE
"""

import sys
from pathlib import Path

import uvloop
from aiohttp import web


def main() -> None:
    port = int(sys.argv[1])
    body = Path(sys.argv[2]).read_bytes()

    async def handle_request(request: web.Request) -> web.Response:
        if request.can_read_body:
            await request.read()
        return web.Response(body=body, content_type="application/xml")

    app = web.Application()
    app.add_routes(web.route("*", path, handle_request) for path in ("/", "/glue2", "/cimom"))
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, print=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    main()
