"""Reading and rendering flat, nested and ARC XML."""

import pytest
from lxml import etree

import glueman
from glueman.model.errors import SourceError
from tests.support.data import (
    ENDPOINT,
    SERVICE,
    dump_contents,
    get_codes,
    get_entity,
    make_snapshot,
    parse_source,
    round_trip,
)
from tests.support.system import EXAMPLE, require_shared
from tests.support.validators import XSDS, load_official_xsd

FLAT_XML = glueman.render(glueman.load(EXAMPLE), "xml")
ROOT_XML = FLAT_XML.partition("\n")[2]
"""`FLAT_XML` without the XML declaration."""

EQUIVALENT_DOCUMENTS = {
    "BOM and CRLF": ("\ufeff" + FLAT_XML.replace("\n", "\r\n")).encode(),
    "leading empty line": ("\n" + FLAT_XML).encode(),
    "Latin-1": FLAT_XML.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    "UTF-16": FLAT_XML.replace("UTF-8", "UTF-16").encode("utf-16"),
    "CDATA, comment and whitespace": (
        FLAT_XML.replace(">long<", "><![CDATA[lo]]><!-- x -->ng<").replace(">production<", ">\n  Production\n<")
    ).encode(),
    "namespace prefix": ROOT_XML.replace("<", "<g:").replace("<g:/", "</g:").replace("xmlns=", "xmlns:g=").encode(),
    "embedded in SOAP": (
        f'<s:Body xmlns:s="urn:soap"><s:Service><s:ID>x</s:ID></s:Service><s:In>{ROOT_XML}</s:In></s:Body>'
    ).encode(),
}


@pytest.mark.parametrize("variant", EQUIVALENT_DOCUMENTS)
def test_reader_gives_same_values_for_equivalent_documents(variant):
    source_data = parse_source(EQUIVALENT_DOCUMENTS[variant], format_name="xml")
    expected_values = [fragment.values for fragment in parse_source(FLAT_XML).fragments]
    assert source_data.findings == ()
    assert [fragment.values for fragment in source_data.fragments] == expected_values


@pytest.mark.parametrize(
    ("document", "expected_message"),
    [
        (FLAT_XML[:500], "not well-formed"),
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "file:///etc/passwd">]>' + ROOT_XML.replace("long<", "&e;<"), "DOCTYPE"),
        ("<a>" * 70 + ROOT_XML + "</a>" * 70, "more than 64 deep"),
        ("<html><body>Bad gateway</body></html>", "no GLUE 2.0 in this html"),
    ],
    ids=["truncated", "external entity", "too deep", "HTML"],
)
def test_reader_rejects_unreadable_document(document, expected_message):
    with pytest.raises(SourceError, match=expected_message):
        parse_source(document)


def test_reader_reports_line_of_invalid_element():
    text = FLAT_XML.replace("172800", "48h")
    (finding,) = glueman.validate(make_snapshot(text))
    assert "48h" in text.split("\n")[finding.line - 1]


def test_reader_derives_ids_and_translates_names_in_2008_draft():
    snapshot = glueman.load(require_shared("samples/bes/ogf-draft-BES-Example-SGE.xml"))
    share = dump_contents(snapshot)["ComputingShare", "urn:acme:cs/ComputingShare/green"]
    assert share["EndpointID"] == ("urn:acme:cs:bes",)
    assert share["ResourceID"] == ("urn:acme:xeon",)
    assert share["PolicyID"] == ("urn:acme:cs/ComputingShare/green/MappingPolicy/urn:rule:2",)
    manager = get_entity(snapshot, "Manager", "urn:hu:niif:sge")
    assert manager["ProductName"] == "SGE"
    assert manager["Homogeneous"] is False
    assert get_entity(snapshot, "Resource", "urn:").extensions == (("Key14", "Extension14", "Key14"),)
    assert get_codes(snapshot) == []


def test_reader_reports_empty_required_values_in_official_sample():
    snapshot = glueman.load(require_shared("samples/glue2-xml/ogf-glue2_SampleDoc1.xml"))
    assert "missing-attribute" in get_codes(snapshot)


def test_reader_distinguishes_service_links_of_mount_by_target_class():
    mount = (
        "<ToStorageService><ID>m</ID><LocalPath>/</LocalPath><RemotePath>/</RemotePath><Associations>"
        "<ServiceID>urn:elsewhere</ServiceID><ServiceID>urn:glue2:ce.example.org</ServiceID>"
        "</Associations></ToStorageService>"
    )
    snapshot = make_snapshot(FLAT_XML.replace("</GLUE2>", f"{mount}</GLUE2>"))
    values = get_entity(snapshot, "ToStorageService", "m").values
    assert values["ComputingServiceID"] == ("urn:glue2:ce.example.org",)
    assert values["StorageServiceID"] == ("urn:elsewhere",)


def test_reader_derives_id_for_access_protocol():
    snapshot = make_snapshot(
        "<GLUE2><StorageAccessProtocol><Type>nfs</Type><Version>4</Version>"
        "<Associations><ServiceID>urn:se</ServiceID></Associations></StorageAccessProtocol></GLUE2>"
    )
    assert [entity.id for entity in snapshot] == ["urn:se/StorageAccessProtocol/nfs-4"]


@pytest.mark.parametrize(
    ("content", "expected_code"),
    [
        ("stray text", "syntax"),
        ("<?note x?>stray text", "syntax"),
        ("<Associations>stray<DomainID/></Associations>", "syntax"),
        ("<Associations><DomainID/>stray</Associations>", "syntax"),
        ('<Extensions>stray<Extension Key="k"/></Extensions>', "syntax"),
        ('<Extensions><Extension Key="k"/>stray</Extensions>', "syntax"),
        ("<Extensions>text</Extensions>", "syntax"),
        ('<Extensions><Extension Key="k"><a>1</a></Extension></Extensions>', "not-in-model"),
        ("<Extensions><Extension><Key>k</Key><Value><b>1</b></Value></Extension></Extensions>", "bad-value"),
        ("<Name><b>1</b></Name>", "bad-value"),
        pytest.param(f"<Name>{'a' * 11_000_000}</Name>", "bad-value", id="oversized value"),
    ],
)
def test_reader_reports_dropped_content_of_entity(content, expected_code):
    snapshot = make_snapshot(f"<GLUE2><Location><ID>a</ID>{content}</Location></GLUE2>")
    assert get_codes(snapshot, "error", "warning") == [expected_code]
    assert [entity.values for entity in snapshot] == [{"ID": ("a",)}]


@pytest.mark.parametrize("content", ["stray<Location><ID>a</ID></Location>", "<Location><ID>a</ID></Location>stray"])
def test_reader_reports_text_between_entities(content):
    assert get_codes(make_snapshot(f"<GLUE2>{content}</GLUE2>"), "error") == ["syntax"]


@pytest.mark.parametrize(
    "job",
    [
        '<x:Job xmlns:x="urn:x" BaseType="Activity">secret</x:Job>',
        "<computingactivity><ID>a</ID><Extensions><Extension>secret</Extension></Extensions></computingactivity>",
    ],
)
def test_reader_marks_stray_text_in_job_as_private(job):
    findings = parse_source(f"<GLUE2><Location><ID>a</ID></Location>{job}</GLUE2>").findings
    assert [finding.private for finding in findings if "secret" in finding.message] == [True]


@pytest.mark.parametrize("id_elements", ["<ID>a</ID>", "<ID>a</ID><LocalID>l</LocalID>"])
@pytest.mark.parametrize("parent_tag", ["Name", "Unknown", "Extensions"])
def test_reader_applies_depth_limit_to_skipped_elements(parent_tag, id_elements):
    nested_elements = "<a>" * 62 + "</a>" * 62
    document = f"<GLUE2><Location>{id_elements}<{parent_tag}>{nested_elements}</{parent_tag}></Location></GLUE2>"
    with pytest.raises(SourceError, match="more than 64 deep"):
        parse_source(document)


def test_reader_rejects_exponential_entity_expansion():
    declarations = '<!ENTITY e0 "boom">'
    for level in range(12):
        references = f"&e{level};" * 10
        declarations += f'<!ENTITY e{level + 1} "{references}">'
    with pytest.raises(SourceError):
        parse_source(f'<!DOCTYPE a [{declarations}]><GLUE2 a="&e12;">&e12;</GLUE2>')


@pytest.mark.parametrize("format_name", XSDS)
@pytest.mark.parametrize(
    ("ini_text", "lost_attribute", "omitted_text"),
    [
        ("[DataStore]\nID = d\nType = tape\nLatency = nearline\nTotalSize = 2147483648", "TotalSize", "214748364"),
    ],
    ids=["number out of range"],
)
def test_writer_omits_value_that_xsd_rejects_instead_of_altering(format_name, ini_text, lost_attribute, omitted_text):
    losses = []
    document = glueman.render(make_snapshot(SERVICE + ini_text), format_name, losses=losses)
    load_official_xsd(format_name).assertValid(etree.XML(document.encode()))
    assert omitted_text not in document
    assert lost_attribute in [loss.attribute for loss in losses]


def test_arc_writer_puts_domain_with_computing_service_first():
    snapshot = make_snapshot(SERVICE + "ParentDomainID = EGI\n[AdminDomain]\nID = EGI\n")
    root = etree.XML(glueman.render(snapshot, "xml-arc").encode())
    assert root.find("{*}Domains/{*}AdminDomain").findtext("{*}Services/{*}ComputingService/{*}ID") == "urn:ce"
    reloaded, _ = round_trip(snapshot, "xml-arc")
    assert dump_contents(reloaded) == dump_contents(snapshot)


def test_arc_writer_puts_domain_with_endpoint_before_domain_without():
    service_without_endpoint = SERVICE.replace("SITE", "A").replace("urn:ce", "urn:other")
    snapshot = make_snapshot(service_without_endpoint + SERVICE + ENDPOINT)
    root = etree.XML(glueman.render(snapshot, "xml-arc").encode())
    assert [domain.findtext("{*}ID") for domain in root.iter("{*}AdminDomain")] == ["SITE", "A"]


def test_nested_writer_limits_depth_of_long_domain_chain():
    sections = [f"[UserDomain]\nID = d{index}\nParentDomainID = d{index + 1}\n" for index in range(2000)]
    reloaded, losses = round_trip(make_snapshot("".join(sections)), "xml-nested")
    assert len(reloaded) == 2000
    assert {loss.attribute for loss in losses} == {"ParentDomainID"}
