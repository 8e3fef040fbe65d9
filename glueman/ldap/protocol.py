"""The operation tags (RFC 4511) and the controls that the LDAP server and the clients share."""

from glueman.ldap import ber

# Requests.
BIND = 0x60
UNBIND = 0x42
SEARCH = 0x63
MODIFY = 0x66
ADD = 0x68
DELETE = 0x4A
RENAME = 0x6C
COMPARE = 0x6E
ABANDON = 0x50
EXTENDED = 0x77

# Responses.
ENTRY = 0x64
REFERENCE = 0x73
SEARCH_DONE = 0x65
EXTENDED_RESULT = 0x78

RESULT_TAGS = frozendict(
    {
        BIND: 0x61,
        SEARCH: SEARCH_DONE,
        COMPARE: 0x6F,
        EXTENDED: EXTENDED_RESULT,
        MODIFY: 0x67,
        ADD: 0x69,
        DELETE: 0x6B,
        RENAME: 0x6D,
    }
)
"""The tag of the final response to a request, by the tag of the request."""

# The OIDs of controls and extended operations.
PAGED_RESULTS_OID = "1.2.840.113556.1.4.319"
MANAGE_DSA_IT_OID = "2.16.840.1.113730.3.4.2"
WHO_AM_I_OID = "1.3.6.1.4.1.4203.1.11.3"
NOTICE_OF_DISCONNECTION_OID = "1.3.6.1.4.1.1466.20036"
ASSERTION_OID = "1.3.6.1.1.12"
POST_READ_OID = "1.3.6.1.1.13.2"
RELAX_RULES_OID = "1.3.6.1.4.1.4203.666.5.12"
PROVENANCE_CONTROL_OID = "2.25.217304836195013622741952086139764025183"
"""GLUEMan's own control, under the arc that any UUID may use."""

PROVENANCE_REQUEST_CONTROL = ber.encode_control(PROVENANCE_CONTROL_OID)


def encode_paging_control(size: int, cookie: bytes) -> bytes:
    """Return a paged results control (RFC 2696). `size` is the page size in a request, and the total in a response."""
    value = ber.encode_constructed(ber.SEQUENCE, ber.encode_integer(size), ber.encode_element(ber.STRING, cookie))
    return ber.encode_control(PAGED_RESULTS_OID, value)
