"""The MOF writer, checked with pywbem's compiler and against the CIM server."""

import pywbem

import glueman
from tests.cim.support import SITE, SPECIAL_ID, SPECIAL_TEXT
from tests.support.data import SERVICE, build_full_site, make_snapshot
from tests.support.system import run_glueman

NAMESPACE = "root/glue2"


def compile_mof(text):
    repository = pywbem.MOFWBEMConnection()
    pywbem.MOFCompiler(repository).compile_string(text, NAMESPACE)
    return repository


def normalize_instance(instance):
    """Return the class name and the non-NULL values of `instance`, in a form that can be sorted and compared."""
    values = [(name, normalize_value(value)) for name, value in instance.items() if value is not None]
    return instance.classname, sorted(values)


def normalize_value(value):
    return repr(sorted(value.items())) if isinstance(value, pywbem.CIMInstanceName) else str(value)


def normalize_class(cls):
    properties = {
        name: (prop.type, prop.is_array, prop.reference_class, get_qualifier_values(prop))
        for name, prop in cls.properties.items()
    }
    return cls.superclass, get_qualifier_values(cls), properties


def get_qualifier_values(class_or_property):
    return {name: qualifier.value for name, qualifier in class_or_property.qualifiers.items()}


def test_mof_schema_compiles_to_served_classes(client):
    repository = compile_mof(run_glueman("schema", "-f", "mof").stdout)
    compiled_classes = {name: normalize_class(cls) for name, cls in repository.classes[NAMESPACE].items()}
    served_classes = {cls.classname: normalize_class(cls) for cls in client.EnumerateClasses(DeepInheritance=True)}
    assert compiled_classes == served_classes


def test_mof_document_compiles_to_served_instances(full_client):
    compiled_instances = compile_mof(glueman.render(make_snapshot(build_full_site()), "mof")).instances[NAMESPACE]
    served_instances = [*full_client.EnumerateInstances(name) for name in full_client.EnumerateClassNames()]
    assert sorted(map(normalize_instance, compiled_instances)) == sorted(map(normalize_instance, served_instances))


def test_mof_document_preserves_text_and_numbers():
    instances = compile_mof(glueman.render(make_snapshot(SITE), "mof")).instances[NAMESPACE]
    instances_by_id = {instance.get("ID"): instance for instance in instances}
    assert instances_by_id[SPECIAL_ID]["Name"] == SPECIAL_TEXT
    assert instances_by_id["urn:ce/share"]["MaxWallTime"] == 2**64 - 1
    assert instances_by_id["urn:ce/share"]["EndpointID"] == ["urn:ce/endpoint", "urn:elsewhere"]
    assert instances_by_id["urn:place"]["Latitude"] == 46
    assert instances_by_id["urn:place"]["Longitude"] == -1e-7


def test_mof_writer_reports_losses():
    foreign_ldif = b"dn: GlueSiteUniqueID=x,o=grid\nobjectClass: GlueSite\nGlueSiteUniqueID: x\n"
    snapshot = make_snapshot(SERVICE + "Distributed = undefined\nChildDomainID = FAR\n", foreign_ldif)
    losses = []
    glueman.render(snapshot, "mof", losses=losses)
    assert [(loss.code, loss.attribute) for loss in losses] == [
        ("format-loss", "Distributed"),
        ("format-loss", "ChildDomainID"),
        ("format-loss", None),
    ]
