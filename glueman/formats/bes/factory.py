"""The server side of the BES-Factory port type: parses a request and renders its response."""

from collections.abc import Iterator
from typing import NamedTuple

from lxml import etree

from glueman.formats.bes.attributes import build_attributes_document
from glueman.formats.bes.embedding import HostDocument
from glueman.formats.bes.namespaces import BES_NS, bes
from glueman.formats.bes.query import Query, apply_queries, parse_queries
from glueman.formats.bes.soap import (
    SoapFault,
    create_invalid_request_fault,
    get_message_id,
    get_operation,
    parse_envelope,
    wrap_in_envelope,
)
from glueman.model.errors import GluemanError, quote_excerpt
from glueman.model.findings import Report
from glueman.snapshot.snapshot import Snapshot

_OPERATION_NAME = "GetFactoryAttributesDocument"
_RESPONSE_NAME = f"{_OPERATION_NAME}Response"


class Request(NamedTuple):
    """A GetFactoryAttributesDocument request."""

    queries: tuple[Query, ...] = ()
    message_id: str | None = None

    def render_response(self, snapshot: Snapshot, report: Report) -> Iterator[str]:
        """Return the chunks of the response for `snapshot`.

        Any SoapFault is raised during this call. The GLUE is rendered as the chunks are consumed.
        """
        try:
            selection = apply_queries(snapshot, self.queries)
        except GluemanError as error:
            fault = create_invalid_request_fault(str(error), "Query")
            fault.relates_to = self.message_id
            raise fault from None
        attributes = build_attributes_document(snapshot, selection)
        # The envelope becomes the root of the tree of `attributes`, which HostDocument serializes in full.
        wrap_in_envelope(bes(_RESPONSE_NAME, attributes), _RESPONSE_NAME, self.message_id)
        return HostDocument(attributes).embed_glue(selection, report)


PLAIN_REQUEST = Request()
"""The request with neither queries nor a MessageID. Its response depends only on the snapshot."""


def read_request(body: bytes) -> Request:
    """Parse the SOAP message `body`, or raise SoapFault."""
    envelope = parse_envelope(body)
    message_id = get_message_id(envelope)
    try:
        operation = get_operation(envelope)
        if operation.tag != f"{{{BES_NS}}}{_OPERATION_NAME}":
            raise _create_unsupported_operation_fault(operation)
        return Request(parse_queries(operation), message_id)
    except SoapFault as fault:
        fault.relates_to = message_id
        raise


def _create_unsupported_operation_fault(operation: etree._Element) -> SoapFault:
    reason = (
        f"{quote_excerpt(operation.tag, 200)} is not supported: "
        f"this service implements only {_OPERATION_NAME} of {BES_NS}"
    )
    # The WSDL allows UnsupportedFeatureFault only for CreateActivity.
    if operation.tag == f"{{{BES_NS}}}CreateActivity":
        return SoapFault("Client", reason, bes.UnsupportedFeatureFault(bes.Feature("CreateActivity")))
    return create_invalid_request_fault(reason, str(operation.tag))
