"""The operations on classes, qualifiers and namespaces."""

import pywbem

from glueman.model.classes import CLASSES, STORED_LINKS
from tests.cim.support import raises_cim_error


def test_enumerate_classes_covers_every_model_class_and_link(client):
    classes = {cls.classname: cls for cls in client.EnumerateClasses(DeepInheritance=True, LocalOnly=False)}
    assert list(classes) == client.EnumerateClassNames(DeepInheritance=True)
    for name, model in CLASSES.items():
        cls = classes[f"GLUE2_{name}"]
        assert cls.superclass == (f"GLUE2_{model.parent.name}" if model.parent else None)
        assert set(cls.properties) >= {*model.attributes, *model.stored_links}
        assert ("Abstract" in cls.qualifiers) == model.is_abstract
    associations = [cls for cls in classes.values() if "Association" in cls.qualifiers]
    # The additional one is GLUE2_Entity_Extension.
    assert len(associations) == len(STORED_LINKS) + 1


def test_enumerate_class_names_lists_only_children_without_deep_inheritance(client):
    assert "GLUE2_Entity" in client.EnumerateClassNames()
    assert "GLUE2_Service" not in client.EnumerateClassNames()
    assert "GLUE2_ComputingService" not in client.EnumerateClassNames(ClassName="GLUE2_Entity")
    assert "GLUE2_ComputingService" in client.EnumerateClassNames(ClassName="GLUE2_Entity", DeepInheritance=True)
    assert client.EnumerateClassNames(ClassName="glue2_service") == ["GLUE2_ComputingService", "GLUE2_StorageService"]


def test_get_class_defaults_to_local_properties_with_qualifiers(client):
    properties = client.GetClass("GLUE2_ComputingShare").properties
    assert "ID" not in properties
    wall_time = properties["MaxWallTime"]
    assert wall_time.type == "uint64"
    assert wall_time.qualifiers["Units"].value == "seconds"
    assert wall_time.class_origin is None
    assert "draining" in properties["ServingState"].qualifiers["ValueMap"].value
    assert properties["Tag"].is_array


def test_get_class_reports_origin_of_inherited_properties(client):
    cls = client.GetClass(
        "GLUE2_ComputingShare", LocalOnly=False, IncludeClassOrigin=True, PropertyList=["id", "Tag", "x"]
    )
    assert {name: (prop.class_origin, bool(prop.propagated)) for name, prop in cls.properties.items()} == {
        "ID": ("GLUE2_Entity", True),
        "Tag": ("GLUE2_ComputingShare", False),
    }
    assert cls.properties["ID"].qualifiers["Key"].value is True


def test_get_class_omits_qualifiers_on_request(client):
    cls = client.GetClass("GLUE2_Entity", IncludeQualifiers=False)
    assert not cls.qualifiers
    assert not cls.properties["ID"].qualifiers


def test_qualifier_operations_return_declarations(client):
    assert client.GetQualifier("key").overridable is False
    assert "ValueMap" in [qualifier.name for qualifier in client.EnumerateQualifiers() if qualifier.is_array]
    with raises_cim_error("NOT_FOUND"):
        client.GetQualifier("Colour")


def test_class_operations_reject_unknown_class_and_namespace(client):
    with raises_cim_error("NOT_FOUND", "did you mean GLUE2_Service"):
        client.GetClass("GLUE2_Servise")
    with raises_cim_error("INVALID_CLASS"):
        client.EnumerateClassNames(ClassName="GLUE2_Servise")
    with raises_cim_error("INVALID_NAMESPACE", "root/glue2"):
        client.EnumerateClassNames(namespace="root/cimv2")


def test_association_operations_accept_class_as_source(client):
    class_paths = client.AssociatorNames("GLUE2_ComputingShare", ResultRole="Service")
    assert [(path.classname, path.namespace) for path in class_paths] == [("GLUE2_Service", "root/glue2")]

    [(_, endpoint_class)] = client.Associators("GLUE2_ComputingShare", ResultClass="GLUE2_Endpoint")
    assert {"ID", "URL"} <= set(endpoint_class.properties)

    [(_, association)] = client.References(
        "GLUE2_Location", ResultClass="GLUE2_Service_Location", IncludeQualifiers=True
    )
    assert association.properties["Location"].qualifiers["Max"].value == 1

    assert [path.classname for path in client.ReferenceNames("GLUE2_Extension")] == ["GLUE2_Entity_Extension"]


def test_interop_namespace_lists_all_namespaces(client):
    wbem_server = pywbem.WBEMServer(client)
    assert wbem_server.interop_ns == "interop"
    assert wbem_server.namespaces == ["root/glue2", "interop"]
    assert client.GetInstance(wbem_server.namespace_paths[0])["Name"] == "root/glue2"
