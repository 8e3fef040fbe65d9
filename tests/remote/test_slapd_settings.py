"""Both LDAP clients, that of sources and that of targets, against a slapd with limits on paging or with referrals."""

import pytest

import glueman
from glueman.ldap.client import LdapError, open_client
from glueman.ldap.url import parse_ldap_url
from tests.publish.support import PublisherHarness, TargetSlapd, list_problem_codes
from tests.remote.support import SITE_INI, dump_entities, parse_entities
from tests.support.data import make_snapshot

LARGE_SITE_INI = SITE_INI + "".join(
    f"[ComputingShare]\nID = urn:a/{index}\nServingState = closed\nServiceID = urn:a\n" for index in range(40)
)
LARGE_SITE_LDIF = glueman.render(make_snapshot(LARGE_SITE_INI), "ldif")
REFERRAL_URL = "ldap://other.invalid/"


def read_dns(slapd, base_dn):
    """Return the DNs that an anonymous publisher reads."""
    url = parse_ldap_url(slapd.url)
    with open_client(url, bind_dn=None, password=None, tls_context=None, timeout_seconds=30) as client:
        return [dn for dn, _ in client.iter_subtree(base_dn, ("*",))]


@pytest.fixture(scope="module")
def stopped_slapd(tmp_path_factory):
    """A slapd with a default referral, which it returns for o=grid."""
    return TargetSlapd(tmp_path_factory.mktemp("slapd"), f"referral {REFERRAL_URL}").add(LARGE_SITE_LDIF)


@pytest.mark.parametrize(
    "limits",
    [
        "unlimited",
        "size.soft=unlimited size.hard=unlimited size.prtotal=disabled",
        "size.soft=unlimited size.hard=unlimited size.prtotal=20",
        "size.soft=unlimited size.hard=unlimited size.pr=10 size.prtotal=20",
        "size.soft=20 size.hard=20 size.pr=10 size.prtotal=unlimited",
        "size.soft=20 size.hard=20 size.pr=1 size.prtotal=unlimited",
    ],
)
def test_paged_search_reads_every_entry_once_if_limits_allow_it(stopped_slapd, limits):
    stopped_slapd.set_limit(limits)
    with stopped_slapd.start() as slapd:
        snapshot = glueman.load(slapd.url)
        assert dump_entities(snapshot) == parse_entities(LARGE_SITE_INI)
        assert [finding for finding in glueman.validate(snapshot) if finding.severity != "info"] == []
        assert len(read_dns(slapd, "o=glue")) == LARGE_SITE_LDIF.count("dn: ")
        assert read_dns(slapd, "o=grid") == []


@pytest.mark.parametrize(
    "limits", ["20", "size.soft=20 size.hard=20 size.prtotal=disabled", "size.soft=unlimited size.unchecked=5"]
)
def test_paged_search_fails_if_limits_allow_no_complete_result(stopped_slapd, limits):
    stopped_slapd.set_limit(limits)
    with stopped_slapd.start() as slapd:
        with pytest.raises(glueman.GluemanError, match="LimitExceeded"):
            glueman.load(slapd.url)
        with pytest.raises(LdapError, match="LimitExceeded"):
            read_dns(slapd, "o=glue")


def test_paged_search_fails_if_only_base_is_referred_or_entry_refers_elsewhere(tmp_path):
    referral_ldif = f"\ndn: o=far,o=glue\nobjectClass: referral\nobjectClass: extensibleObject\nref: {REFERRAL_URL}\n"
    slapd = TargetSlapd(tmp_path, f"referral {REFERRAL_URL}").add(LARGE_SITE_LDIF + referral_ldif)
    with slapd.start():
        for base_dn in "o=grid", "o=far,o=glue":
            with pytest.raises(glueman.GluemanError, match="ended with referral"):
                glueman.load(f"{slapd.url}/{base_dn}")
        with pytest.raises(LdapError, match="referral"):
            read_dns(slapd, "o=far,o=glue")


def test_ldap_target_publishes_glue2_and_reports_suffix_that_server_refers_elsewhere(tmp_path):
    glue1_ldif = "dn: GlueSiteUniqueID=A,o=grid\nobjectClass: GlueTop\nobjectClass: GlueSite\nGlueSiteUniqueID: A\n"
    with TargetSlapd(tmp_path, f"referral {REFERRAL_URL}").start() as slapd:
        run = PublisherHarness(slapd.url, tmp_path)(make_snapshot(SITE_INI, glue1_ldif))
        assert set(list_problem_codes(run)) == {"publish-refused"}
        assert dump_entities(glueman.load(slapd.url)) == parse_entities(SITE_INI)
