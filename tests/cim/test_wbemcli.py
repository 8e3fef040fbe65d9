"""Interoperability with SBLIM's wbemcli, whose parser accepts only a subset of XML."""

import pytest

from tests.support.system import require_program, run_command

SHARE_PATH = 'GLUE2_ComputingShare.ID="urn:ce/share"'


def run_wbemcli(server, command, target, *arguments, status=0):
    """Run the wbemcli `command` on `target`: a class name, an instance path, or "" for the namespace."""
    url = f"{server.url}/root/glue2"
    if target:
        url += f":{target}"
    return run_command(require_program("wbemcli"), *command.split(), url, *arguments, status=status, env={})


@pytest.mark.parametrize(
    ("command", "target", "expected"),
    [
        ("ecn", "", "GLUE2_ComputingShare"),
        ("ec", "", "GLUE2_Share_Service"),
        ("gc", "GLUE2_ComputingShare", "MaxWallTime"),
        ("gcd", "GLUE2_Share_Service", "Share"),
        ("ein", "GLUE2_Share", SHARE_PATH),
        ("ein", "GLUE2_Entity_Extension", 'LocalID="Owner"'),
        ("ei", "GLUE2_Entity", 'Place="Genève"'),
        ("ei", "GLUE2_Share_Endpoint", "urn:ce/endpoint"),
        ("gi", SHARE_PATH, "FreeSlots=120"),
        ("gi", "GLUE2_Share.ID=123", 'ServingState="closed"'),
        ("ai", SHARE_PATH, 'Value="physics"'),
        ("ain -ac GLUE2_Share_Service -arc GLUE2_Service -ar Share -arr Service", SHARE_PATH, 'Service.ID="urn:ce"'),
        ("ri", SHARE_PATH, "GLUE2_Share_Endpoint"),
        ("rin", SHARE_PATH, "GLUE2_Share_Service"),
    ],
)
def test_wbemcli_read_command_prints_result(server, command, target, expected):
    assert expected in run_wbemcli(server, command, target).stdout


@pytest.mark.parametrize(("name", "expected"), [("FreeSlots", "120"), ("Tag", "gpu,eu"), ("Validity", "")])
def test_wbemcli_get_property_prints_value(server, name, expected):
    assert run_wbemcli(server, "gp", SHARE_PATH, name).stdout.strip() == expected


def test_wbemcli_accepts_empty_enumeration(server):
    assert run_wbemcli(server, "ei", "GLUE2_Activity").stdout == ""


def test_wbemcli_reports_cim_errors(server):
    assert "CIM_ERR_NOT_FOUND" in run_wbemcli(server, "gi", 'GLUE2_Share.ID="x"', status=16).stderr
    assert "CIM_ERR_NOT_SUPPORTED" in run_wbemcli(server, "di", SHARE_PATH, status=16).stderr
