"""The operations on instances and their associations."""

from datetime import UTC, datetime

import pytest
import pywbem

from tests.cim.support import SHARE_IDS, SHARE_PATH, SPECIAL_ID, SPECIAL_TEXT, build_path, get_ids, raises_cim_error
from tests.support.data import build_full_site, make_snapshot


def test_get_instance_returns_typed_values(client):
    share = client.GetInstance(SHARE_PATH)
    assert share["CreationTime"].datetime == datetime(2027, 1, 1, 12, 30, tzinfo=UTC)
    assert share["MaxWallTime"] == 2**64 - 1
    assert share["Preemption"] is True
    assert share["Tag"] == ["gpu", "eu"]
    assert share["ServiceID"] == "urn:ce"
    assert share["EndpointID"] == ["urn:ce/endpoint", "urn:elsewhere"]
    assert share["Description"] is None
    assert share["OtherInfo"] is None

    location = client.GetInstance(build_path("Location", "urn:place"))
    assert location["Latitude"] == 46
    assert location["Longitude"] == -1e-7


def test_get_instance_preserves_special_characters_and_maps_undefined_to_null(client):
    share = client.GetInstance(build_path("ComputingShare", SPECIAL_ID))
    assert share["ID"] == SPECIAL_ID
    assert share["Name"] == SPECIAL_TEXT
    assert share["Preemption"] is None


@pytest.mark.parametrize("superclass", ["Share", "Entity"])
def test_get_instance_accepts_superclass_in_path(client, superclass):
    assert client.GetInstance(build_path(superclass, "urn:ce/share")).classname == "GLUE2_ComputingShare"


def test_get_instance_applies_property_list_and_class_origin(client):
    share = client.GetInstance(SHARE_PATH, PropertyList=["name", "NAME", "Colour"], IncludeClassOrigin=True)
    assert {name: prop.class_origin for name, prop in share.properties.items()} == {"Name": "GLUE2_Entity"}
    assert not client.GetInstance(SHARE_PATH, PropertyList=[]).properties


def test_deep_inheritance_selects_properties_not_instances(client):
    deep_instances = client.EnumerateInstances("GLUE2_Share")
    shallow_instances = client.EnumerateInstances("GLUE2_Share", DeepInheritance=False)
    assert get_ids(deep_instances) == SHARE_IDS
    assert get_ids(shallow_instances) == SHARE_IDS
    assert get_ids(client.EnumerateInstanceNames("GLUE2_Share")) == SHARE_IDS
    assert all("FreeSlots" in instance.properties for instance in deep_instances)
    assert not any("FreeSlots" in instance.properties for instance in shallow_instances)


def test_instance_operations_reject_invalid_names(client):
    with raises_cim_error("NOT_FOUND", "urn:ce/share"):
        client.GetInstance(build_path("StorageShare", "urn:ce/share"))
    with raises_cim_error("INVALID_CLASS"):
        client.GetInstance(build_path("Queue", "urn:ce/share"))
    with raises_cim_error("INVALID_CLASS"):
        client.EnumerateInstances("GLUE2_Queue")
    for keys in ({"Name": "long"}, {"ID": "urn:ce/share", "Name": "long"}, {"ID": SHARE_PATH}):
        with raises_cim_error("INVALID_PARAMETER"):
            client.GetInstance(pywbem.CIMInstanceName("GLUE2_Share", keys))


def test_write_operations_and_extrinsic_methods_are_not_supported(client):
    share = client.GetInstance(SHARE_PATH)
    write_calls = [
        (client.CreateInstance, share),
        (client.ModifyInstance, share),
        (client.DeleteInstance, SHARE_PATH),
        (client.CreateClass, pywbem.CIMClass("GLUE2_Queue")),
        (client.DeleteClass, "GLUE2_Share"),
        (client.SetQualifier, client.GetQualifier("Key")),
    ]
    for operation, argument in write_calls:
        with raises_cim_error("NOT_SUPPORTED", "read-only"):
            operation(argument)
    with raises_cim_error("NOT_SUPPORTED", "no methods"):
        client.InvokeMethod("Drain", SHARE_PATH)


def test_associators_apply_class_and_role_filters(client):
    service_path = build_path("ComputingService", "urn:ce")
    assert get_ids(client.Associators(SHARE_PATH, ResultClass="GLUE2_Entity")) == {"urn:ce", "urn:ce/endpoint"}
    assert get_ids(client.AssociatorNames(service_path, AssocClass="GLUE2_Share_Service")) == SHARE_IDS
    assert get_ids(client.AssociatorNames(service_path, Role="relatedservice")) == {"urn:other"}
    assert get_ids(client.AssociatorNames(service_path, ResultRole="RelatedService")) == set()

    [domain] = client.Associators(service_path, ResultRole="AdminDomain", PropertyList=["ID"])
    assert list(domain.properties) == ["ID"]
    assert domain.path.namespace == "root/glue2"
    assert domain.path.host == client.url.removeprefix("http://")

    assert client.Associators(build_path("Service", "urn:none")) == []
    for invalid_filter in ({"AssocClass": "GLUE2_Share"}, {"ResultClass": "GLUE2_Queue"}):
        with raises_cim_error("INVALID_PARAMETER"):
            client.Associators(service_path, **invalid_filter)


def test_references_return_addressable_association_instances(client):
    [association] = client.References(SHARE_PATH, ResultClass="GLUE2_Share_Endpoint")
    endpoint_path = association["Endpoint"]
    assert association["Share"] == SHARE_PATH
    assert endpoint_path == build_path("ComputingEndpoint", "urn:ce/endpoint")
    assert client.GetInstance(association.path).properties == association.properties
    assert client.ReferenceNames(SHARE_PATH, ResultClass="GLUE2_Share_Endpoint", Role="Endpoint") == []

    for unlinked_path in (build_path("ComputingShare", "123"), endpoint_path):
        keys = {"Share": unlinked_path, "Endpoint": endpoint_path}
        with raises_cim_error("NOT_FOUND"):
            client.GetInstance(pywbem.CIMInstanceName(association.classname, keys))


def test_extension_is_associated_with_its_entity(client):
    [extension] = client.Associators(SHARE_PATH, ResultClass="GLUE2_Extension")
    assert extension["Key"] == "Owner"
    assert extension["Value"] == "physics"
    assert client.GetInstance(extension.path)["Value"] == "physics"
    assert get_ids(client.AssociatorNames(extension.path)) == {"urn:ce/share"}


def has_one_way_link(source, target):
    """Return whether `source` links to `target` through a link that has no reverse in the model."""
    return any(target.id in source.values.get(name, ()) for name, link in source.cls.links.items() if not link.reverse)


def get_linked_ids(snapshot, entity):
    linked_ids = {other.id for link in entity.cls.links.values() for other in snapshot.get_linked(entity, link)}
    peer_ids = {other.id for other in snapshot if other.cls.top is entity.cls.top and has_one_way_link(other, entity)}
    return linked_ids | peer_ids


def test_server_exposes_every_entity_attribute_and_link(full_client):
    snapshot = make_snapshot(build_full_site())
    instances_by_id = {instance["ID"]: instance for instance in full_client.EnumerateInstances("GLUE2_Entity")}
    assert len(instances_by_id) == len(snapshot)
    for entity in snapshot:
        instance = instances_by_id[entity.id]
        expected_names = {name for name, values in entity.values.items() if values != ("undefined",)} - {"Extension"}
        assert {name for name, value in instance.items() if value is not None} == expected_names
        associated_paths = full_client.AssociatorNames(instance.path, ResultClass="GLUE2_Entity")
        assert get_ids(associated_paths) == get_linked_ids(snapshot, entity)


def test_get_instance_resolves_enumerated_path_of_every_root_class(full_client):
    for class_name in full_client.EnumerateClassNames():
        instance = full_client.EnumerateInstances(class_name)[-1]
        assert full_client.GetInstance(instance.path) == instance
