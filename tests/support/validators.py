"""Validate rendered documents against the official schemas."""

import json
from functools import cache

from jsonschema import Draft4Validator
from lxml import etree
from referencing import Registry, Resource

from tests.support.system import require_program, require_shared, run_command

XSDS = {"xml": "standards/glue-xml/flat.xsd", "xml-nested": "standards/glue-xml/nested.xsd"}


def run_xmllint(document, xsd, status=0):
    return run_command(
        require_program("xmllint"), "--noout", "--nonet", "--schema", xsd, "-", input=document, status=status
    )


@cache
def load_official_xsd(format_name):
    return etree.XMLSchema(etree.parse(require_shared(XSDS[format_name])))


@cache
def load_official_json_schema():
    # ExecutionEnvironment.json has the type "float", which JSON Schema lacks.
    texts = [
        path.read_text().replace('"float"', '"number"') for path in require_shared("standards/glue-json").glob("*.json")
    ]
    schemas = {schema["id"]: schema for schema in map(json.loads, texts)}
    registry = Registry().with_resources((uri, Resource.from_contents(schema)) for uri, schema in schemas.items())
    return Draft4Validator(
        next(schema for uri, schema in schemas.items() if uri.endswith("/Glue2.json")), registry=registry
    )
