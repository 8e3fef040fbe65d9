"""Findings about queues that ARC or DIRAC would not use."""

import pytest

from tests.egi.site import (
    COMPUTING_SERVICE_ID,
    ENDPOINT_ID,
    SHARE_ID,
    build_ini,
    build_ldif,
    collect_codes,
    collect_findings,
)
from tests.support.system import require_shared

_ARC_SHARE_ID = "urn:ogf:ComputingShare:ce.example.org:long"
_EMIES_ENDPOINT_ID = "urn:ce.example.org:emies"
_REMOVE_ENDPOINT_KEY = (f"GLUE2ShareEndpointForeignKey: {ENDPOINT_ID}\n", "")
_NON_ARC_CHANGES = {
    "ComputingService": "Type=CE",
    "ComputingEndpoint": "InterfaceName=https; Capability; HealthState=critical",
}


def _build_share_without_policy(queue_name):
    return (
        "\n[ComputingShare]\nID = urn:total\nServingState = production\n"
        f"ServiceID = {COMPUTING_SERVICE_ID}\nMappingQueue = {queue_name}"
    )


# The document, the expected code and a part of the message; or the client's name and None if it uses every queue.
CASES = {
    "no service": (build_ini(ComputingShare="ServiceID"), "arc-hidden", "add ServiceID"),
    "withheld service": (build_ini(ComputingService="QualityLevel"), "arc-hidden", "publish its service"),
    "DN not below the service": (
        build_ldif(f"={SHARE_ID},GLUE2ServiceID={COMPUTING_SERVICE_ID},", f"={SHARE_ID},"),
        "arc-hidden",
        "uses the DN",
    ),
    "service elsewhere": (build_ini(ComputingShare="ServiceID=urn:elsewhere"), "arc", None),
    "no name": (build_ini(ComputingShare="Name"), "arc-refuses", "Name"),
    "other interface": (build_ini(ComputingEndpoint="InterfaceName=https"), "arc-refuses", "org.nordugrid.arcrest"),
    "no capability": (build_ini(ComputingEndpoint="Capability=data.transfer"), "arc-refuses", "jobcreation"),
    "unhealthy": (build_ini(ComputingEndpoint="HealthState=warning"), "arc-refuses", "HealthState warning"),
    "no memory": (build_ini(ComputingShare="MaxMainMemory", ExecutionEnvironment=None), "arc-refuses", "memory"),
    "memory of the nodes": (build_ini(ComputingShare="MaxMainMemory"), "arc", None),
    "not for ARC": (build_ini(**_NON_ARC_CHANGES), "arc", None),
    "no VO": (build_ini(MappingPolicy="Rule=ALL"), "dirac-hidden", "vo:atlas"),
    "VO in capitals": (build_ini(MappingPolicy="Rule=VO:atlas"), "dirac", None),
    "queue with no policy": (build_ini() + _build_share_without_policy("short"), "dirac-hidden", "vo:atlas"),
    "total of a VO's queue": (build_ini() + _build_share_without_policy("long"), "dirac", None),
    "no site": (build_ini(ComputingService="AdminDomainID"), "dirac-hidden", "no site"),
    "no site in the DN": (build_ldif("resource,GLUE2DomainID=SITE,", "grid,"), "dirac-hidden", "no site"),
    "no dot": (build_ini().replace(ENDPOINT_ID, "ce_HTCondorCE"), "dirac-hidden", "no dot"),
    "not HTCondor": (build_ini().replace(ENDPOINT_ID, "ce.example.org_rest"), "dirac-unknown-ce", "HTCondorCE"),
    "ARC": (build_ldif(*_REMOVE_ENDPOINT_KEY, ENDPOINT_ID, _EMIES_ENDPOINT_ID, SHARE_ID, _ARC_SHARE_ID), "dirac", None),
    "ARC with the key": (
        build_ldif(ENDPOINT_ID, _EMIES_ENDPOINT_ID, SHARE_ID, _ARC_SHARE_ID),
        "dirac-unknown-ce",
        "without that key",
    ),
    "ARC with another ID": (
        build_ldif(*_REMOVE_ENDPOINT_KEY, ENDPOINT_ID, _EMIES_ENDPOINT_ID),
        "dirac-unknown-ce",
        "urn:ogf:",
    ),
    "ARC without emies": (build_ldif(*_REMOVE_ENDPOINT_KEY, SHARE_ID, _ARC_SHARE_ID), "dirac-unknown-ce", "emies"),
    "ARC without a queue": (
        build_ldif(
            *_REMOVE_ENDPOINT_KEY,
            ENDPOINT_ID,
            _EMIES_ENDPOINT_ID,
            SHARE_ID,
            _ARC_SHARE_ID,
            ComputingShare="MappingQueue",
        ),
        "dirac-unknown-ce",
        "MappingQueue",
    ),
}


@pytest.mark.parametrize(("document", "expected_code", "expected_text"), CASES.values(), ids=CASES.keys())
def test_client_checks_report_code_and_cause(document, expected_code, expected_text):
    client_name = expected_code.partition("-")[0]
    findings = [finding for finding in collect_findings(document) if finding.code.startswith(client_name)]
    if expected_text is None:
        assert findings == []
    else:
        (finding,) = findings
        assert finding.code == expected_code
        assert expected_text in finding.message


def test_client_checks_accept_unmodified_arc_output():
    codes = set(collect_codes(require_shared("samples/glue2-ldif/arc-6.17-generated.ldif").read_bytes()))
    assert "dangling-link" in codes
    assert codes.isdisjoint({"arc-hidden", "dirac-unknown-ce", "base64-value"})
