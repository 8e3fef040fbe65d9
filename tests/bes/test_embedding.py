"""Embedding GLUE in another service's attributes document, with `glueman.embed` and with the embed command."""

import re

import pytest

import glueman
from tests.bes.schemas import BES_NS, SOAP_NS, validate_document
from tests.support.data import ENDPOINT, PRIVATE, SERVICE, SHARE, dump_contents, make_snapshot

BARE = f"""<f:FactoryResourceAttributesDocument xmlns:f="{BES_NS}" xmlns="urn:vendor">
  <!-- vendor comment -->
  <f:IsAcceptingNewActivities>false</f:IsAcceptingNewActivities>
  <f:CommonName><![CDATA[Genève & <co>]]></f:CommonName>
  <f:TotalNumberOfActivities>77</f:TotalNumberOfActivities>
  <f:TotalNumberOfContainedResources>0</f:TotalNumberOfContainedResources>
  <f:NamingProfile>urn:naming</f:NamingProfile>
  <f:LocalResourceManagerType>urn:batch</f:LocalResourceManagerType>
  <Vendor kind="a">  <?vendor instruction?></Vendor>
</f:FactoryResourceAttributesDocument>
"""
RESPONSE = f'<GetFactoryAttributesDocumentResponse xmlns="{BES_NS}">{BARE}</GetFactoryAttributesDocumentResponse>\n'
ENVELOPE = (
    f'<e:Envelope xmlns:e="{SOAP_NS}"><e:Header><h xmlns="urn:h"/></e:Header><e:Body>{RESPONSE}</e:Body></e:Envelope>\n'
)
WITH_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n' + BARE
PUBLIC = SERVICE + ENDPOINT + SHARE

parametrize_document = pytest.mark.parametrize(
    "document", [BARE, RESPONSE, ENVELOPE, WITH_DECLARATION], ids=["bare", "response", "envelope", "with declaration"]
)


@parametrize_document
def test_embed_inserts_glue_and_preserves_document(document):
    snapshot = make_snapshot(PUBLIC + 'Description = "two\\n lines "\n')
    result = glueman.embed(document, snapshot)
    assert re.sub(r"(?s)\n  <GLUE2 .*</GLUE2>", "", result) == document
    assert dump_contents(make_snapshot(result.encode())) == dump_contents(snapshot)
    validate_document(result)


@parametrize_document
def test_embed_replaces_previously_embedded_glue(document):
    previous_result = glueman.embed(document, make_snapshot(PUBLIC + PRIVATE), activities=True)
    snapshot = make_snapshot(SERVICE)
    assert glueman.embed(previous_result, snapshot) == glueman.embed(document, snapshot)


def test_embed_replaces_glue_of_another_dialect():
    draft_glue = '<g:Domains xmlns:g="http://schemas.ogf.org/glue/2008/05/spec_2.0_d42_r01"/>'
    document = BARE.replace("<Vendor", f"{draft_glue}\n  <Vendor")
    snapshot = make_snapshot(SERVICE)
    assert glueman.embed(document, snapshot) == glueman.embed(BARE, snapshot)


@pytest.mark.parametrize("encoding", ["UTF-8", "ISO-8859-1", "UTF-16"])
def test_embed_converts_any_encoding_to_utf8(encoding):
    snapshot = make_snapshot(SERVICE)
    document = WITH_DECLARATION.replace("UTF-8", encoding)
    expected = glueman.embed(WITH_DECLARATION, snapshot)
    assert glueman.embed(document, snapshot) == expected
    assert glueman.embed(document.encode(encoding), snapshot) == expected.encode()


def test_embed_omits_private_data_unless_activities_is_set():
    snapshot = make_snapshot(PUBLIC + PRIVATE)
    public_snapshot = make_snapshot(PUBLIC + "[UserDomain]\nID = urn:vo\n")
    assert glueman.embed(BARE, snapshot) == glueman.embed(BARE, public_snapshot)
    result = glueman.embed(BARE, snapshot, activities=True)
    assert dump_contents(make_snapshot(result.encode())) == dump_contents(snapshot)


def test_embed_reports_losses():
    losses = []
    snapshot = make_snapshot("[DataStore]\nID = tape\nType = tape\nLatency = nearline\nTotalSize = 2147483648\n")
    glueman.embed(BARE, snapshot, losses=losses)
    assert [(loss.code, loss.id) for loss in losses] == [("format-loss", "tape")]


@pytest.mark.parametrize(
    ("document", "expected_message"),
    [
        pytest.param("<other/>", "found no Factory", id="no attributes"),
        pytest.param(ENVELOPE.replace(BARE, BARE * 2), "found 2 Factory", id="two attributes documents"),
        pytest.param(BARE[:-9], "not well-formed", id="truncated"),
        pytest.param('<!DOCTYPE x [<!ENTITY e "x">]>' + BARE, "DOCTYPE", id="doctype"),
    ],
)
def test_embed_rejects_invalid_document(document, expected_message):
    with pytest.raises(glueman.GluemanError, match=expected_message):
        glueman.embed(document, make_snapshot(SERVICE))


@pytest.mark.parametrize(
    ("setting", "arguments", "has_activities"),
    [
        ("", [], False),
        ("", ["site.ini"], False),
        ("", ["--activities"], True),
        ("public_activities = true", [], True),
    ],
)
def test_embed_command_includes_activities_only_on_request(site, setting, arguments, has_activities):
    site.configure(f'{setting}\n[providers.static]\nfile = "site.ini"\n')
    site.write("site.ini", PUBLIC + PRIVATE)
    expected = glueman.embed(ENVELOPE, make_snapshot(PUBLIC + PRIVATE), activities=has_activities)
    assert site.run("embed", "-", *arguments, input=ENVELOPE).stdout == expected
    assert ("secret" in expected) is has_activities


def test_embed_command_updates_file_in_place_unless_source_is_unavailable(site):
    path = site.write("bes.xml", BARE)
    site.configure('[providers.broken]\ncommand = ["false"]\n')
    assert "is left unchanged" in site.run("embed", path, "-o", path, status=1).stderr
    assert path.read_text(encoding="utf-8") == BARE

    site.run("embed", path, "-", "-o", path, input=SERVICE)
    assert path.read_text(encoding="utf-8") == glueman.embed(BARE, make_snapshot(SERVICE))


def test_embed_command_reports_unreadable_arguments(site):
    assert "missing.xml" in site.run("embed", "missing.xml", "-", input=SERVICE, status=2).stderr
    assert "not both" in site.run("embed", "-", "-", input=BARE, status=2).stderr
