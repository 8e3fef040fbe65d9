"""An override whose target does not exist is never published."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import glueman
from glueman.model.errors import SourceError
from glueman.snapshot.build import build_snapshot
from glueman.snapshot.identity import ANONYMOUS
from glueman.snapshot.source_data import SourceData
from glueman.snapshot.views import get_view
from tests.support.commands import invoke_glueman
from tests.support.data import ENDPOINT, SERVICE, SHARE, dump_contents, get_entity, make_update, parse_source
from tests.support.system import EXAMPLE

DRAIN = "[ComputingShare]\nID = urn:ce/share\nServingState = draining\n"
EXAMPLE_DATA = parse_source(EXAMPLE.read_text(), "site")
EXAMPLE_SNAPSHOT = build_snapshot([EXAMPLE_DATA])
EXAMPLE_ENTITIES = [entity for entity in EXAMPLE_SNAPSHOT if entity.cls.top.name not in ("Domain", "Activity")]


def list_findings(snapshot, source):
    return [finding for finding in glueman.validate(snapshot) if finding.source == source]


def render_override(entity, entity_id, format_name):
    """Return an override with all required attributes of `entity`, except the Type that makes a service complete."""
    names = entity.cls.required_attribute_names - {"ID"} - ({"Type"} if entity.cls.top.name == "Service" else set())
    values = {"ID": entity_id} | {name: entity[name] for name in sorted(names)}
    if format_name == "json":
        return json.dumps({entity.cls.name: [values]})
    lines = [f"{name} = {entity_id if name == 'ID' else entity.values[name][0]}\n" for name in values]
    return f"[{entity.cls.name}]\n{''.join(lines)}"


@pytest.mark.parametrize("format_name", ["ini", "json"])
@pytest.mark.parametrize("is_last", [True, False])
@pytest.mark.parametrize("entity", EXAMPLE_ENTITIES, ids=lambda entity: entity.cls.name)
def test_mistyped_override_is_error_with_suggestion_and_publishes_nothing(entity, is_last, format_name):
    override = parse_source(render_override(entity, f"{entity.id[:4]}x{entity.id[4:]}", format_name), "override")
    snapshot = build_snapshot([EXAMPLE_DATA, override] if is_last else [override, EXAMPLE_DATA])
    assert dump_contents(snapshot) == dump_contents(EXAMPLE_SNAPSHOT)
    (finding,) = (finding for finding in list_findings(snapshot, "override") if finding.code == "unmatched-override")
    assert finding.severity == "error"
    assert finding.message.endswith(f"did you mean {entity.id}?")


@pytest.mark.parametrize(
    "texts",
    [
        pytest.param([DRAIN], id="only source"),
        pytest.param([SERVICE + DRAIN, ENDPOINT], id="beside its service"),
        pytest.param(
            [SERVICE + DRAIN + SHARE.replace("share", "other"), SHARE.replace("share", "third")], id="beside a sibling"
        ),
        pytest.param(
            [
                SERVICE,
                "dn: GLUE2ShareID=urn:ce/share,o=glue\nobjectClass: GLUE2ComputingShare\n"
                "GLUE2ShareID: urn:ce/share\nGLUE2ComputingShareServingState: draining\n",
            ],
            id="LDIF entry",
        ),
    ],
)
def test_description_without_link_is_still_published(texts):
    snapshot = build_snapshot(parse_source(text, str(index)) for index, text in enumerate(texts))
    assert get_entity(snapshot, "Share", "urn:ce/share")["ServingState"] == "draining"
    assert "missing-link" in {finding.code for finding in glueman.validate(snapshot)}


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["ok", "stale", "withdrawn", "unavailable", "renamed"]), min_size=1, max_size=6))
def test_override_follows_state_of_its_targets_source(states):
    queues = parse_source(SERVICE + SHARE, "queues")
    data_by_state = {
        "ok": queues,
        "stale": queues._replace(is_failing=True),
        "withdrawn": queues._replace(is_failing=True, is_withdrawn=True),
        "unavailable": SourceData.from_failure(SourceError("source-failed", "queues", "exit status 1")),
        "renamed": parse_source(SERVICE + SHARE.replace("share", "shares"), "queues"),
    }
    codes_by_state = {
        "withdrawn": "override-pending",
        "unavailable": "override-pending",
        "renamed": "unmatched-override",
    }
    override = parse_source(DRAIN, "override")
    snapshot = None
    for state in states:
        snapshot = make_update(snapshot, [data_by_state[state], override]).after
        share = get_entity(snapshot, "Share", "urn:ce/share")
        codes = [finding.code for finding in list_findings(snapshot, "override")]
        if state in codes_by_state:
            assert share is None
            assert codes == [codes_by_state[state]]
        else:
            assert share["ServingState"] == "draining"
            assert codes == []


def test_check_does_not_blame_override_of_provider_that_has_not_run(site):
    site.write("drain.ini", DRAIN)
    site.configure("[providers.queues]\ncommand = ['true']\n[providers.overrides]\nfile = 'drain.ini'")
    result = invoke_glueman(site.directory, "check", "overrides")
    assert result.exit_code == 0
    assert "warning[override-pending]" in result.stderr


@pytest.mark.parametrize("mistyped_name", ["sahre", "shre", "shaare", "shate", "Share"])
@pytest.mark.parametrize(("link", "expected_code"), [("", "unmatched-override"), ("ServiceID = urn:ce", "similar-id")])
def test_near_miss_beside_own_service_is_reported(mistyped_name, link, expected_code):
    base = parse_source(SERVICE + SHARE + "FreeSlots = 10", "base")
    text = (SERVICE + SHARE).replace("urn:ce", "urn:other") + DRAIN.replace("share", mistyped_name) + link
    snapshot = build_snapshot([base, parse_source(text, "static")])
    (finding,) = (finding for finding in glueman.validate(snapshot) if "did you mean urn:ce/share?" in finding.message)
    assert finding.code == expected_code
    assert bool(get_entity(snapshot, "Share", f"urn:ce/{mistyped_name}")) == bool(link)


def test_near_miss_of_site_is_reported():
    service = parse_source("[Service]\nID = a\nType = t\nQualityLevel = testing", "base")
    domain = parse_source("[AdminDomain]\nID = MY-STIE\nDescription = x", "override")
    (finding,) = list_findings(build_snapshot([service, domain], "MY-SITE"), "override")
    assert finding.code == "similar-id"
    assert finding.message.endswith("did you mean MY-SITE?")


@pytest.mark.parametrize(("name", "other_name"), [("long1", "long2"), ("long", "long2"), ("cpu", "gpu")])
def test_near_miss_ignores_digits_and_short_words(name, other_name):
    base = parse_source(SERVICE + SHARE.replace("share", name) + "FreeSlots = 10", "base")
    other = parse_source(SHARE.replace("share", other_name), "other")
    assert list_findings(build_snapshot([base, other]), "other") == []


def test_withdrawn_source_keeps_only_values_that_it_overrode():
    base = parse_source(SERVICE + SHARE + "Extension.Note = old", "base")
    override = parse_source(DRAIN + "FreeSlots = 3\nExtension.Note = new\nExtension.Other = 1", "override")
    withdrawn = override._replace(is_failing=True, is_withdrawn=True, is_file=True)
    snapshot = build_snapshot([base, override])
    for _ in range(2):
        snapshot = make_update(snapshot, [base, withdrawn]).after
        share = get_entity(snapshot, "Share", "urn:ce/share")
        assert share["ServingState"] == "draining"
        assert "FreeSlots" not in share.values
        assert [extension.value for extension in share.extensions] == ["new"]
        assert len(share.fragments) == 2
    assert get_entity(make_update(snapshot, [base]).after, "Share", "urn:ce/share")["ServingState"] == "production"


def test_public_view_redacts_override_of_withdrawn_source():
    base = parse_source("[UserDomain]\nID = vo\nMember = /CN=old", "base")
    override = parse_source("[UserDomain]\nID = vo\nMember = /CN=new", "override")
    snapshot = build_snapshot([base, override._replace(is_failing=True, is_withdrawn=True, is_file=True)])
    assert get_entity(snapshot, "UserDomain", "vo").values["Member"] == ("/CN=new",)
    domain = get_entity(get_view(snapshot, ANONYMOUS), "UserDomain", "vo")
    assert not any("Member" in entity.values for entity in (domain, *domain.fragments))
