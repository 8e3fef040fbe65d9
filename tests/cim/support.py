"""Test data, client helpers and request builders for the CIM tests."""

from contextlib import contextmanager

import pytest
import pywbem

from tests.support.data import ENDPOINT, PRIVATE, SERVICE

# A name and an ID with characters that need escaping in XML, MOF or an object path.
SPECIAL_TEXT = "<a href=\"x\">&amp; ]]> 'é' \\ \r\n\t\u2028𝄞"
SPECIAL_ID = "urn:ce/a&b=\"c\",'é'<d>"
SITE = (
    SERVICE
    + ENDPOINT
    + PRIVATE
    + r"""
[ComputingShare]
ID = urn:ce/share
Name = long
CreationTime = 2027-01-01T12:30:00Z
ServingState = production
MaxWallTime = 18446744073709551615
FreeSlots = 120
UsedSlots = 7
Preemption = true
Tag = gpu
Tag = eu
ServiceID = urn:ce
EndpointID = urn:ce/endpoint
EndpointID = urn:elsewhere
Extension.Owner = physics

[ComputingShare]
ID = urn:ce/a&b="c",'é'<d>
Name = "<a href=\"x\">&amp; ]]> 'é' \\ \r\n\t\u2028𝄞"
ServingState = draining
FreeSlots = 0
UsedSlots = 7
Preemption = undefined
ServiceID = urn:ce

[ComputingShare]
ID = 123
ServingState = closed
Preemption = false
ServiceID = urn:ce

[Location]
ID = urn:place
Place = Genève
Latitude = 46
Longitude = -0.0000001
DomainID = SITE

[Service]
ID = urn:other
Type = org.example.other
QualityLevel = testing
AdminDomainID = SITE
ServiceID = urn:ce
"""
)
CONFIG = '[providers.static]\nfile = "site.ini"\nttl = 1\n'
SHARE_IDS = {"urn:ce/share", SPECIAL_ID, "123"}


def create_connection(server, **options):
    connection = pywbem.WBEMConnection(server.url, default_namespace="root/glue2", timeout=30, **options)
    connection.session.trust_env = False
    return connection


def build_path(class_name, entity_id):
    """Return the instance path of an entity. `class_name` is the GLUE name, without the CIM prefix."""
    return pywbem.CIMInstanceName(f"GLUE2_{class_name}", {"ID": entity_id})


SHARE_PATH = build_path("ComputingShare", "urn:ce/share")


def get_ids(instances_or_paths):
    return {item["ID"] for item in instances_or_paths}


@contextmanager
def raises_cim_error(status_name, match=None):
    """Like `pytest.raises`, for a CIM error. `status_name` omits the prefix CIM_ERR_."""
    with pytest.raises(pywbem.CIMError, match=match) as exc_info:
        yield
    assert exc_info.value.status_code_name == f"CIM_ERR_{status_name}", exc_info.value


def build_envelope(method, parameters=""):
    return (
        '<?xml version="1.0" encoding="utf-8"?><CIM CIMVERSION="2.0" DTDVERSION="2.0">'
        f'<MESSAGE ID="1" PROTOCOLVERSION="1.0"><SIMPLEREQ><IMETHODCALL NAME="{method}">'
        '<LOCALNAMESPACEPATH><NAMESPACE NAME="root"/><NAMESPACE NAME="glue2"/></LOCALNAMESPACEPATH>'
        f"{parameters}</IMETHODCALL></SIMPLEREQ></MESSAGE></CIM>"
    )


def build_parameter(name, content):
    return f'<IPARAMVALUE NAME="{name}">{content}</IPARAMVALUE>'


def build_cim_headers(method):
    return {"CIMOperation": "MethodCall", "CIMMethod": method, "CIMObject": "root%2Fglue2"}
