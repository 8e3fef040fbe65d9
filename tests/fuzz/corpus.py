"""The seed inputs and the dictionary tokens of each fuzz target."""

from glueman import api
from glueman.formats.cim.classes import GLUE_NAMESPACE
from glueman.ldap import ber
from glueman.ldap.protocol import BIND, COMPARE, EXTENDED, WHO_AM_I_OID, encode_paging_control
from glueman.model.classes import CLASSES
from tests.support.ldap import MATCH_ALL_FILTER, encode_assertion, encode_search, encode_sequence
from tests.support.system import EXAMPLE

_EDGE_CASE_TOKENS = [
    "\ufeff",
    "\u2028",
    "\x85",
    "\xa0",
    "İ",
    "ß",
    "²",
    "٣",
    "\\ud800",
    "\\u0000",
    "UNDEFINEDVALUE",
    "nan",
    "1e999",
    "9" * 25,
]
_TIME_TOKENS = ["2027-01-04T09:00:00Z", "0001-01-01T00:00+01", "9999-12-31T24:00", "2027-W01-1", "2027-366"]
_MODEL_TOKENS = [
    *CLASSES,
    *CLASSES["ComputingShare"].fields,
    "Extension.",
    "Latitude",
    "Key",
    "Value",
    "LocalID",
    *_TIME_TOKENS,
]

INI_SEEDS = [
    *(f"[{section}" for section in EXAMPLE.read_text(encoding="utf-8").split("\n[")[1:]),
    '[Extension]\nKey = a\nValue = "b\\n"\nServiceID = x\n[UserDomain l]\nID = x\nMember =\n  a\n  [b]\n',
]
INI_TOKENS = [*_MODEL_TOKENS, *_EDGE_CASE_TOKENS, " = ", "\n  ", " # ", '"']

LDIF_SEEDS = [
    *api.render(api.load(EXAMPLE), "ldif").split("\n\n"),
    "dn: cn=a+sn=b,o=grid\nobjectClass: device\ncn:: w6k=\nsn: b\n c\n",
    "dn: o=glue\nchangetype: modify\nadd: o\no: x\n-\n",
]
LDIF_TOKENS = [
    *_MODEL_TOKENS,
    *_EDGE_CASE_TOKENS,
    "GLUE2",
    "\ndn: ",
    "\nobjectClass: ",
    ":: ",
    "\n ",
    "ForeignKey",
    "\\2C",
    "result: ",
]

DN_SEEDS = ["GLUE2ShareID=a\\,b\\20, cn = c+sn=d\\C3\\A9,O=Glue"]
DN_TOKENS = [*_EDGE_CASE_TOKENS, "\\20", "\\ ", "+a=", ",o=", "GLUE2GroupID="]

# Filter tags, from RFC 4511, section 4.5.1.
_AND = 0xA0
_OR = 0xA1
_NOT = 0xA2
_SUBSTRINGS = 0xA4
_GREATER_OR_EQUAL = 0xA5
_LESS_OR_EQUAL = 0xA6
_APPROXIMATE_MATCH = 0xA8
_EXTENSIBLE_MATCH = 0xA9
_LDAP_FILTERS = [
    encode_sequence(
        encode_assertion("objectClass", "GLUE2Share"), encode_sequence(MATCH_ALL_FILTER, tag=_NOT), tag=_OR
    ),
    encode_sequence(
        encode_assertion("GLUE2ComputingShareFreeJobSlots", "10", _GREATER_OR_EQUAL),
        encode_assertion("GLUE2EntityName", "x", _APPROXIMATE_MATCH),
        tag=_AND,
    ),
    encode_assertion("GLUE2EntityCreationTime", "20270104090000Z", _LESS_OR_EQUAL),
    # (GLUE2ShareID=urn*l*)
    encode_sequence(
        ber.encode_string("GLUE2ShareID"),
        encode_sequence(ber.encode_string("urn", 0x80), ber.encode_string("l", 0x81)),
        tag=_SUBSTRINGS,
    ),
    # (o:dn:2.5.13.2:=glue)
    encode_sequence(
        ber.encode_string("2.5.13.2", 0x81),
        ber.encode_string("o", 0x82),
        ber.encode_string("glue", 0x83),
        b"\x84\x01\xff",
        tag=_EXTENSIBLE_MATCH,
    ),
]
LDAP_SEEDS = [
    *(encode_search(condition=search_filter, attributes=["+", "o"]) for search_filter in _LDAP_FILTERS),
    encode_search("GLUE2GroupID=services,GLUE2DomainID=EXAMPLE-SITE,o=glue", size=3) + encode_paging_control(2, b""),
    encode_sequence(ber.encode_integer(3), ber.encode_string(""), ber.encode_string("", 0x80), tag=BIND),
    encode_sequence(ber.encode_string("o=glue"), encode_assertion("o", "glue", ber.SEQUENCE), tag=COMPARE),
    encode_sequence(ber.encode_string(WHO_AM_I_OID, 0x80), tag=EXTENDED),
]
LDAP_TOKENS = [*_EDGE_CASE_TOKENS, "GLUE2", "entryDN", "modifyTimestamp", "integerMatch", "top"]

CONDITION_SEEDS = [
    'Share\nFreeSlots>=10\nName!="a*b"',
    "Entity\nCreationTime<2027-01-04",
    "Share\nAdminDomain.Location.Latitude>1.5",
]
CONDITION_TOKENS = [*_MODEL_TOKENS, *_EDGE_CASE_TOKENS, "=*", "<="]

CIM_QUERY_SEEDS = [
    "SELECT s.ID, Name FROM GLUE2_ComputingShare AS s WHERE NOT (FreeSlots >= 1.5e1 OR Name LIKE 'l[a-z]%.*')",
    "SELECT * FROM GLUE2_Entity WHERE __THIS ISA GLUE2_Share AND GLUE2_ComputingShare::Preemption IS NOT NULL",
    "SELECT * FROM GLUE2_ComputingShare WHERE CreationTime < DATETIME('20270104090000.000000+000')",
    "SELECT * FROM GLUE2_ComputingShare WHERE FreeSlots <> UsedSlots AND Tag = 'a'",
    *(f"SELECT * FROM {cls.name} WHERE {cls.references[0].name}.ID = 'x'" for cls in GLUE_NAMESPACE.classes[-2:]),
]
CIM_QUERY_TOKENS = [
    *_MODEL_TOKENS,
    *_EDGE_CASE_TOKENS,
    " AND ",
    " OR ",
    "NOT ",
    " IS NULL",
    " LIKE ",
    " ISA ",
    "TRUE",
    "NULL",
    "DATETIME(",
    "::",
    "GLUE2_",
    "<=",
    "<>",
    "''",
    "\\\\",
    "[^",
    "******",
]

XRSL_SEEDS = [
    '&(executable="a")(* c *)(walltime="2 hours")(|(memory>=500)(count=4))(runtimeenvironment>="A-1.2")(queue!=b)'
]
XRSL_TOKENS = [
    *_EDGE_CASE_TOKENS,
    *_TIME_TOKENS,
    "(rsl_substitution=(A b))",
    "$(A)",
    "#",
    "^*",
    "*^",
    "+",
    "cputime",
    "disk",
    "cluster",
    "nodeaccess",
    "starttime",
    "opsys",
    "days",
    "1:2:3",
]

JSDL_SEEDS = [
    """<JobDefinition xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl"><JobDescription><Resources>
<TotalCPUCount><Exact epsilon="1">4</Exact><Range><LowerBound exclusiveBound="true">1</LowerBound>
<UpperBound>9</UpperBound></Range></TotalCPUCount><CandidateHosts><HostName>a</HostName></CandidateHosts>
<IndividualPhysicalMemory><LowerBoundedRange>1e9</LowerBoundedRange></IndividualPhysicalMemory>
<FileSystem name="TMP"><DiskSpace><UpperBoundedRange>5</UpperBoundedRange></DiskSpace></FileSystem>
<OperatingSystem><OperatingSystemType><OperatingSystemName>LINUX</OperatingSystemName></OperatingSystemType>
<OperatingSystemVersion>9.1</OperatingSystemVersion></OperatingSystem><ExclusiveExecution>true</ExclusiveExecution>
</Resources></JobDescription></JobDefinition>"""
]
JSDL_TOKENS = [*_EDGE_CASE_TOKENS, "INF", "-INF", "NaN", "0"]
