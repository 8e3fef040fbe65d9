"""The pull operations, through a server."""

import pytest

from tests.cim.support import CONFIG, SHARE_IDS, SITE, build_path, create_connection, get_ids, raises_cim_error
from tests.support.data import SERVICE
from tests.support.system import wait_until

SERVICE_PATH = build_path("ComputingService", "urn:ce")


def test_pull_returns_all_instances_in_batches_then_closes_context(client):
    initial_batch = client.OpenEnumerateInstances("GLUE2_Share", PropertyList=["ID"])
    assert initial_batch.instances == []
    assert initial_batch.eos is False

    first_batch = client.PullInstancesWithPath(initial_batch.context, 2)
    assert len(first_batch.instances) == 2
    assert first_batch.eos is False

    last_batch = client.PullInstancesWithPath(first_batch.context, 2)
    assert last_batch.eos is True
    assert get_ids(first_batch.instances + last_batch.instances) == SHARE_IDS
    assert list(last_batch.instances[0].properties) == ["ID"]

    with raises_cim_error("INVALID_ENUMERATION_CONTEXT"):
        client.PullInstancesWithPath(first_batch.context, 1)


@pytest.mark.parametrize(
    ("direct_method", "pull_method", "target"),
    [
        ("EnumerateInstances", "IterEnumerateInstances", "GLUE2_Entity"),
        ("EnumerateInstanceNames", "IterEnumerateInstancePaths", "GLUE2_Share_Service"),
        ("Associators", "IterAssociatorInstances", SERVICE_PATH),
        ("AssociatorNames", "IterAssociatorInstancePaths", SERVICE_PATH),
        ("References", "IterReferenceInstances", SERVICE_PATH),
        ("ReferenceNames", "IterReferenceInstancePaths", SERVICE_PATH),
    ],
)
def test_pull_operation_returns_same_result_as_direct_operation(server, direct_method, pull_method, target):
    with create_connection(server, use_pull_operations=True) as client:
        expected = getattr(client, direct_method)(target)
        actual = list(getattr(client, pull_method)(target, MaxObjectCount=2))
    # Only some operations return the host in a path.
    for instance_or_path in expected + actual:
        getattr(instance_or_path, "path", instance_or_path).host = None
    assert len(actual) > 2
    assert actual == expected


def test_open_query_returns_result_class_and_instances(client):
    query = "SELECT ID FROM GLUE2_ComputingShare WHERE UsedSlots = 7"
    first_batch = client.OpenQueryInstances("DMTF:CQL", query, ReturnQueryResultClass=True, MaxObjectCount=1)
    assert list(first_batch.query_result_class.properties) == ["ID"]
    last_batch = client.PullInstances(first_batch.context, 5)
    assert get_ids(first_batch.instances + last_batch.instances) == SHARE_IDS - {"123"}


def test_open_operations_apply_filter_query(client):
    options = {"FilterQueryLanguage": "DMTF:FQL", "FilterQuery": "FreeSlots > 0", "MaxObjectCount": 9}
    batch = client.OpenEnumerateInstancePaths("GLUE2_ComputingShare", **options)
    assert get_ids(batch.paths) == {"urn:ce/share"}
    batch = client.OpenAssociatorInstances(SERVICE_PATH, ResultClass="GLUE2_ComputingShare", **options)
    assert get_ids(batch.instances) == {"urn:ce/share"}
    with raises_cim_error("FILTERED_ENUMERATION_NOT_SUPPORTED"):
        client.OpenReferenceInstances(SERVICE_PATH, **options)


def test_pull_operations_reject_invalid_contexts_and_parameters(client):
    context = client.OpenEnumerateInstancePaths("GLUE2_Share").context
    with raises_cim_error("INVALID_ENUMERATION_CONTEXT", "PullInstancePaths"):
        client.PullInstancesWithPath(context, 1)
    client.CloseEnumeration(context)
    with raises_cim_error("INVALID_ENUMERATION_CONTEXT"):
        client.CloseEnumeration(context)
    for timeout_seconds in (0, 601):
        with raises_cim_error("INVALID_OPERATION_TIMEOUT"):
            client.OpenEnumerateInstances("GLUE2_Share", OperationTimeout=timeout_seconds)
    with raises_cim_error("CONTINUATION_ON_ERROR_NOT_SUPPORTED"):
        client.OpenEnumerateInstances("GLUE2_Share", ContinueOnError=True)
    with raises_cim_error("NOT_FOUND"):
        client.OpenAssociatorInstances(build_path("Service", "urn:none"))


def test_open_enumeration_keeps_its_snapshot_after_refresh(site):
    site.write("site.ini", SITE)
    site.configure(CONFIG)
    with site.serve() as server, create_connection(server) as client:
        context = client.OpenEnumerateInstances("GLUE2_Share").context
        site.write("site.ini", SERVICE)
        wait_until(lambda: not client.EnumerateInstanceNames("GLUE2_Share"))
        assert get_ids(client.PullInstancesWithPath(context, 9).instances) == SHARE_IDS
