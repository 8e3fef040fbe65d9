"""GET /openapi.json: openapi.toml, completed with the enumerations that depend on the model and installed formats."""

import json
import tomllib
from functools import cache
lazy from importlib.metadata import version

from aiohttp import web

from glueman.formats.base import DIALECTS, LEVELS
from glueman.formats.registry import list_format_names
from glueman.formats.results import TABULAR_FORMATS, get_media_type
from glueman.model.classes import ENTITY, ENTITY_CLASSES
from glueman.model.data import read_package_text
from glueman.serve.responses import create_text_response
from glueman.serve.service import Service
from glueman.sources.status import STATES


@cache
def _render_description() -> str:
    description = tomllib.loads(read_package_text("serve", "openapi.toml"))
    description["info"]["version"] = version("glueman")
    format_names = [*list_format_names(), *TABULAR_FORMATS]
    enumerations = {
        "Format": format_names,
        "Level": LEVELS,
        "Dialect": DIALECTS,
        "Class": [cls.name for cls in (ENTITY, *ENTITY_CLASSES)],
        "State": STATES,
    }
    for name, values in enumerations.items():
        description["components"]["schemas"][name] = {"type": "string", "enum": values}
    glue2_response = description["paths"]["/glue2"]["get"]["responses"]["200"]
    glue2_response["content"] = {get_media_type(name): {} for name in format_names}
    return json.dumps(description, indent=1) + "\n"


async def _handle_openapi(request: web.Request) -> web.Response:
    return create_text_response(request, _render_description(), {"Content-Type": "application/json"})


def create_routes(_service: Service) -> list[web.RouteDef]:
    return [web.get("/openapi.json", _handle_openapi)]
