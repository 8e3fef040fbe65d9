"""The XML namespaces of BES messages, and element factories: `bes.Feature("x")` creates a Feature in `BES_NS`."""

from lxml.builder import ElementMaker

SOAP_NS = "http://schemas.xmlsoap.org/soap/envelope/"
BES_NS = "http://schemas.ggf.org/bes/2006/08/bes-factory"
JSDL_NS = "http://schemas.ggf.org/jsdl/2005/11/jsdl"
WSA_NS = "http://www.w3.org/2005/08/addressing"
XSI_NS = "http://www.w3.org/2001/XMLSchema-instance"
GLUEMAN_NS = "urn:glueman:bes:1"

ATTRIBUTES_TAG = f"{{{BES_NS}}}FactoryResourceAttributesDocument"

# The envelope declares every prefix, so that the elements inside it need no declarations.
soap = ElementMaker(
    namespace=SOAP_NS,
    nsmap={"soap": SOAP_NS, "bes": BES_NS, "jsdl": JSDL_NS, "wsa": WSA_NS, "xsi": XSI_NS, "glueman": GLUEMAN_NS},
)
bes = ElementMaker(namespace=BES_NS, nsmap={"bes": BES_NS})
jsdl = ElementMaker(namespace=JSDL_NS, nsmap={"jsdl": JSDL_NS})
wsa = ElementMaker(namespace=WSA_NS, nsmap={"wsa": WSA_NS})
unqualified = ElementMaker()
