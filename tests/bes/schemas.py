"""A SOAP client and a validator for the official BES WSDL and schemas. Both read only local files."""

from functools import cache
from pathlib import Path
from typing import override

import zeep
from lxml import etree

from tests.support.system import require_shared

SOAP_NS = "http://schemas.xmlsoap.org/soap/envelope/"
BES_NS = "http://schemas.ggf.org/bes/2006/08/bes-factory"
WSA_NS = "http://www.w3.org/2005/08/addressing"
XSD_NS = "http://www.w3.org/2001/XMLSchema"


def _get_local_path(url):
    path = require_shared("standards/bes/soapenv.xsd") if url == SOAP_NS else Path(url.removeprefix("file://"))
    assert path.is_file(), f"{url} has no local copy"
    return path


class _OfflineTransport(zeep.Transport):
    @override
    def load(self, url):
        return _get_local_path(url).read_bytes()


class _OfflineResolver(etree.Resolver):
    @override
    def resolve(self, url, _public_id, context):
        return self.resolve_filename(str(_get_local_path(url)), context)


def create_zeep_client(url):
    """Return a proxy for the BES-Factory operations of the service at `url`."""
    transport = _OfflineTransport(operation_timeout=60)
    transport.session.trust_env = False
    client = zeep.Client(str(require_shared("standards/bes/bes-factory.wsdl")), transport=transport)
    return client.create_service(f"{{{BES_NS}}}BESFactoryBinding", url)


@cache
def _load_schema():
    """Load the WSDL's inline schema, which imports BES, JSDL and SOAP, and add flat GLUE and WS-Addressing."""
    wsdl_path = require_shared("standards/bes/bes-factory.wsdl")
    glue_path = require_shared("standards/glue-xml/flat.xsd")
    glue_namespace = etree.parse(glue_path).getroot().get("targetNamespace")
    paths_by_namespace = {glue_namespace: glue_path, WSA_NS: require_shared("standards/bes/ws-addr.xsd")}

    schema = etree.parse(wsdl_path).find(f".//{{{XSD_NS}}}schema")
    for namespace, path in paths_by_namespace.items():
        schema.insert(0, etree.Element(f"{{{XSD_NS}}}import", namespace=namespace, schemaLocation=str(path)))

    parser = etree.XMLParser(no_network=True)
    parser.resolvers.add(_OfflineResolver())
    return etree.XMLSchema(etree.fromstring(etree.tostring(schema), parser, base_url=str(wsdl_path)))


def validate_document(document):
    """Assert that `document`, a str or bytes, is valid against the schemas, and return its root element."""
    root = etree.fromstring(document.encode() if isinstance(document, str) else document)
    schema = _load_schema()
    schema.assertValid(root)
    # The envelope's wildcards are lax, so they would accept a misspelt element.
    for payload in root.xpath("s:Body/* | s:Body/s:Fault/detail/*", namespaces={"s": SOAP_NS}):
        schema.assertValid(etree.fromstring(etree.tostring(payload)))
    return root
