"""CIM operations hide activities and members. Every private value in the test data contains "secret"."""

import pywbem

from tests.cim.support import SHARE_PATH, build_path, raises_cim_error

JOB_PATH = build_path("ComputingActivity", "urn:ce/secret-job")


def test_enumerations_and_associations_omit_private_data(client):
    enumerated = [*client.EnumerateInstances(name) for name in client.EnumerateClassNames()]
    associators = [*client.Associators(instance.path) for instance in enumerated]
    references = [*client.References(instance.path) for instance in enumerated]
    pulled = client.IterEnumerateInstances("GLUE2_Entity")
    instances = [*enumerated, *associators, *references, *pulled]
    text = "".join(instance.tomof() + str(instance.path) for instance in instances)
    assert "urn:vo" in text
    assert "secret" not in text


def test_lookups_and_queries_do_not_confirm_private_values(client):
    private_paths = [
        JOB_PATH,
        build_path("Entity", JOB_PATH["ID"]),
        pywbem.CIMInstanceName(
            "GLUE2_Extension", {"EntityClass": JOB_PATH.classname, "EntityID": JOB_PATH["ID"], "LocalID": "Note"}
        ),
        pywbem.CIMInstanceName("GLUE2_Activity_Share", {"Activity": JOB_PATH, "Share": SHARE_PATH}),
    ]
    for path in private_paths:
        with raises_cim_error("NOT_FOUND"):
            client.GetInstance(path)
    assert client.Associators(JOB_PATH) == []
    assert client.GetInstance(build_path("UserDomain", "urn:vo"))["Member"] is None
    for clauses in (
        "GLUE2_UserDomain WHERE Member = '/CN=secret-member'",
        "GLUE2_UserDomain WHERE Member IS NOT NULL",
        "GLUE2_Entity WHERE ID LIKE '%secret%'",
        "GLUE2_Activity WHERE ShareID = 'urn:ce/share'",
        "GLUE2_Entity_Extension WHERE Entity ISA GLUE2_Activity",
    ):
        assert client.ExecQuery("WQL", f"SELECT * FROM {clauses}") == []


def test_public_activities_setting_exposes_activities_and_members(full_client):
    assert len(full_client.EnumerateInstanceNames("GLUE2_ComputingActivity")) == 2
    assert full_client.GetInstance(build_path("UserDomain", "urn:UserDomain/1"))["Member"]
