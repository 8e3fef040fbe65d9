"""SOAP 1.1 envelopes and faults, with the subset of WS-Addressing that a response on the same connection needs."""

from typing import Literal

from lxml import etree

from glueman.formats.bes.namespaces import BES_NS, SOAP_NS, WSA_NS, bes, soap, unqualified, wsa
from glueman.formats.xml.names import split_tag
from glueman.formats.xml.parsing import parse_request
from glueman.formats.xml.writer import DECLARATION
from glueman.model.errors import SourceError, escape_unprintable, quote_excerpt

CONTENT_TYPE = "text/xml; charset=utf-8"
_ANONYMOUS_ADDRESS = f"{WSA_NS}/anonymous"
# The values of `actor` that address a header to this server.
_LOCAL_ACTORS = (None, "http://schemas.xmlsoap.org/soap/actor/next")

type FaultCode = Literal["Client", "Server", "VersionMismatch", "MustUnderstand"]


class SoapFault(Exception):
    """An error that the client receives as a SOAP Fault."""

    def __init__(self, code: FaultCode, reason: str, detail: etree._Element | None = None) -> None:
        self.code = code
        self.reason = escape_unprintable(reason)
        self.detail = detail
        self.relates_to: str | None = None
        """The MessageID of the request, if it is known."""

    def render(self) -> str:
        """Return the full SOAP message for this fault."""
        fault = soap.Fault(unqualified.faultcode(f"soap:{self.code}"), unqualified.faultstring(self.reason))
        if self.detail is not None:
            fault.append(unqualified.detail(self.detail))
        envelope = wrap_in_envelope(fault, "Fault", self.relates_to)
        return DECLARATION + etree.tostring(envelope, encoding="unicode") + "\n"


def create_invalid_request_fault(reason: str, invalid_tag: str | None = None) -> SoapFault:
    """Create a fault with an InvalidRequestMessageFault as its detail. `invalid_tag` names the invalid element."""
    detail = bes.InvalidRequestMessageFault()
    if invalid_tag:
        _, name = split_tag(invalid_tag)
        detail.append(bes.InvalidElement(name[:200]))
    detail.append(bes.Message(escape_unprintable(reason)))
    return SoapFault("Client", reason, detail)


def wrap_in_envelope(content: etree._Element, action: str, relates_to: str | None) -> etree._Element:
    """Move `content` into the body of a new envelope, and return the indented envelope.

    `relates_to` is the MessageID of the request. If there is one, the envelope has Action and RelatesTo headers.
    """
    envelope = soap.Envelope(soap.Body(content))
    if relates_to:
        envelope.insert(0, soap.Header(wsa.Action(f"{BES_NS}/BESFactoryPortType/{action}"), wsa.RelatesTo(relates_to)))
    etree.indent(envelope)
    return envelope


def parse_envelope(body: bytes) -> etree._Element:
    """Parse the request `body`. Raise SoapFault if it is not a SOAP 1.1 envelope."""
    try:
        root = parse_request(body)
    except SourceError as error:
        raise create_invalid_request_fault(f"cannot parse the request: {error.message[:500]}") from None
    namespace, name = split_tag(str(root.tag))
    if name != "Envelope":
        raise create_invalid_request_fault("the request is not a SOAP envelope", str(root.tag))
    if namespace != SOAP_NS:
        raise SoapFault(
            "VersionMismatch", f"the envelope's namespace is {quote_excerpt(namespace)}; expected SOAP 1.1, {SOAP_NS}"
        )
    return root


def get_message_id(envelope: etree._Element) -> str | None:
    return envelope.findtext(f"{{{SOAP_NS}}}Header/{{{WSA_NS}}}MessageID", "").strip() or None


def get_operation(envelope: etree._Element) -> etree._Element:
    """Return the only element in the body of `envelope`. Raise SoapFault if the body or a header is unsupported."""
    _check_headers(envelope)
    operations = envelope.findall(f"{{{SOAP_NS}}}Body/*")
    if len(operations) != 1:
        raise create_invalid_request_fault(
            f"the envelope's Body contains {len(operations)} elements; expected one operation"
        )
    return operations[0]


def _check_headers(envelope: etree._Element) -> None:
    for header in envelope.iterfind(f"{{{SOAP_NS}}}Header/*"):
        is_mandatory = header.get(f"{{{SOAP_NS}}}mustUnderstand", "").strip() in ("1", "true")
        is_for_this_server = header.get(f"{{{SOAP_NS}}}actor") in _LOCAL_ACTORS
        namespace, _ = split_tag(str(header.tag))
        if is_mandatory and is_for_this_server and namespace != WSA_NS:
            raise SoapFault("MustUnderstand", f"the header {quote_excerpt(header.tag, 200)} is not understood")
    for address in envelope.iterfind(f"{{{SOAP_NS}}}Header/{{{WSA_NS}}}ReplyTo/{{{WSA_NS}}}Address"):
        if (address.text or "").strip() != _ANONYMOUS_ADDRESS:
            raise SoapFault(
                "Client", f"responses are sent only on the same connection; expected ReplyTo {_ANONYMOUS_ADDRESS}"
            )
