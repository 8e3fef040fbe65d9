"""Build CIM-XML requests."""

from xml.sax.saxutils import escape

from benchmarks.server import Request

SHARE_CLASS_NAME = '<CLASSNAME NAME="GLUE2_ComputingShare"/>'


def build_request(method: str, **parameters: str) -> Request:
    """Return a call of the intrinsic `method`. The values of `parameters` are XML elements."""
    elements = "".join(f'<IPARAMVALUE NAME="{name}">{value}</IPARAMVALUE>' for name, value in parameters.items())
    body = (
        '<?xml version="1.0"?><CIM CIMVERSION="2.0" DTDVERSION="2.0"><MESSAGE ID="1" PROTOCOLVERSION="1.0"><SIMPLEREQ>'
        f'<IMETHODCALL NAME="{method}"><LOCALNAMESPACEPATH><NAMESPACE NAME="root"/><NAMESPACE NAME="glue2"/>'
        f"</LOCALNAMESPACEPATH>{elements}</IMETHODCALL></SIMPLEREQ></MESSAGE></CIM>"
    )
    headers = {
        "Content-Type": "application/xml",
        "CIMOperation": "MethodCall",
        "CIMObject": "root/glue2",
        "CIMMethod": method,
    }
    return Request("/cimom", body, frozendict(headers))


def format_value(value: object) -> str:
    return f"<VALUE>{escape(str(value))}</VALUE>"


def format_share_name(share_id: str) -> str:
    """Return the INSTANCENAME element of the computing share `share_id`."""
    key = f'<KEYBINDING NAME="ID"><KEYVALUE VALUETYPE="string">{share_id}</KEYVALUE></KEYBINDING>'
    return f'<INSTANCENAME CLASSNAME="GLUE2_ComputingShare">{key}</INSTANCENAME>'


def build_get_instance(share_id: str) -> Request:
    return build_request("GetInstance", InstanceName=format_share_name(share_id))


def build_share_query(condition: str) -> Request:
    """Return an ExecQuery for the names of the computing shares that satisfy the CQL `condition`."""
    query = f"SELECT Name FROM GLUE2_ComputingShare WHERE {condition}"
    return build_request("ExecQuery", QueryLanguage=format_value("DMTF:CQL"), Query=format_value(query))
