"""GLUE 2.0 JSON."""

from glueman.formats.base import Format
from glueman.runtime.lazy import defer_import
lazy from glueman.formats.json.reader import read_json
lazy from glueman.formats.json.schema import generate_json_schema
lazy from glueman.formats.json.writer import render_json

JSON = Format(
    "application/json",
    render=defer_import(lambda: render_json),
    read=defer_import(lambda: read_json),
    schema=defer_import(lambda: generate_json_schema),
    suffixes=(".json",),
    title="JSON",
    schema_names=("json-schema", "jsonschema"),
    renders_inline=True,
)
