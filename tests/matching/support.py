"""Builders for small clusters and jobs. A test states only how its cluster differs from the default one."""

import glueman
from tests.support.data import make_snapshot

_CLASS_NAMES = frozendict(
    endpoint="ComputingEndpoint",
    manager="ComputingManager",
    nodes="ExecutionEnvironment",
    share="ComputingShare",
    software="ApplicationEnvironment",
    access="AccessPolicy",
    mapping="MappingPolicy",
)


def _get_default_attributes(cluster_name):
    """Return the default attributes for each keyword of `build_cluster`."""
    service_id = f"urn:{cluster_name}"
    return {
        "endpoint": {
            "URL": f"https://{cluster_name}.example.org/arex",
            "InterfaceName": "org.nordugrid.arcrest",
            "Capability": "executionmanagement.jobcreation",
            "QualityLevel": "production",
            "HealthState": "ok",
            "ServingState": "production",
            "ServiceID": service_id,
        },
        "manager": {"ProductName": "slurm", "ServiceID": service_id},
        "nodes": {
            "Platform": "amd64",
            "MainMemorySize": 64000,
            "OSFamily": "linux",
            "ConnectivityIn": "false",
            "ConnectivityOut": "true",
            "ManagerID": f"{service_id}/manager",
        },
        "share": {"Name": "long", "ServingState": "production", "ServiceID": service_id},
        "software": {"ManagerID": f"{service_id}/manager"},
        "access": {"Scheme": "basic", "EndpointID": f"{service_id}/endpoint"},
        "mapping": {"Scheme": "basic", "ShareID": f"{service_id}/share"},
    }


def _ensure_list(value):
    return value if isinstance(value, list) else [value]


def build_section(class_name, entity_id, **attributes):
    """Return an INI section. A list in `attributes` gives several values, and None omits the attribute."""
    lines = [f"[{class_name}]", f"ID = {entity_id}"]
    for name, values in attributes.items():
        lines += [f"{name} = {value}" for value in _ensure_list(values) if value is not None]
    return "\n".join(lines) + "\n\n"


def build_cluster(name="ce", **overrides):
    """Return the INI text of a computing service with, by default, one endpoint, manager, environment and share.

    Each keyword in `overrides` is a key of `_CLASS_NAMES`. Its value is a dict of attributes for one entity, or a list
    of such dicts for any number of entities. `nodes=[{}, {}]` creates urn:ce/nodes and urn:ce/nodes2.
    """
    defaults = _get_default_attributes(name)
    overrides = {"endpoint": {}, "manager": {}, "nodes": {}, "share": {}} | overrides
    text = build_section("AdminDomain", "SITE", Name="SITE")
    text += build_section("ComputingService", f"urn:{name}", Type="ce", QualityLevel="production", AdminDomainID="SITE")
    for keyword, entities in overrides.items():
        for number, attributes in enumerate(_ensure_list(entities), 1):
            suffix = number if number > 1 else ""
            entity_id = f"urn:{name}/{keyword}{suffix}"
            text += build_section(_CLASS_NAMES[keyword], entity_id, **(defaults[keyword] | attributes))
    return text


def make_valid_snapshot(*texts):
    """Return the snapshot of the INI `texts`, and assert that it has no errors."""
    snapshot = make_snapshot(*texts)
    assert [str(finding) for finding in glueman.validate(snapshot) if finding.severity == "error"] == []
    return snapshot


def describe_match(job, cluster, **options):
    """Match `job` against the only share in `cluster`. Return "ok", "refused: REASONS" or "unjudged: REASONS"."""
    matches = glueman.match(make_valid_snapshot(cluster), job, **options)
    assert len(matches.ranked) + len(matches.refused) == 1
    if matches.refused:
        status = "refused"
        reasons = matches.refused[0].reasons
    else:
        status = "unjudged"
        reasons = matches.ranked[0].unjudged
        if not reasons:
            return "ok"
    return f"{status}: {'; '.join(reason.why for reason in reasons)}"


def build_xrsl(relations=""):
    return f"&(executable=/bin/true){relations}"


def build_jsdl(resources="", application=""):
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<JobDefinition xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl"
  xmlns:p="http://schemas.ggf.org/jsdl/2005/11/jsdl-posix" xmlns:h="http://schemas.ggf.org/jsdl/2006/07/jsdl-hpcpa"
  xmlns:s="http://schemas.ogf.org/jsdl/2007/02/jsdl-spmd"><JobDescription>
<Application>{application}</Application>
<Resources>{resources}</Resources>
</JobDescription></JobDefinition>
"""


def make_xml(path, content):
    """Wrap `content` in the elements of `path`. `make_xml('A x="y"/B', 1)` is `<A x="y"><B>1</B></A>`."""
    for start_tag in reversed(path.split("/")):
        name = start_tag.split()[0]
        content = f"<{start_tag}>{content}</{name}>"
    return content
