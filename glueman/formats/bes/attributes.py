"""Builds the FactoryResourceAttributesDocument of a snapshot, without the embedded GLUE."""

from typing import NamedTuple
from urllib.parse import quote

from lxml import etree

from glueman.formats.bes.jobs import COMPUTING_SERVICE, JobCount, accepts_jobs, count_jobs, list_active_jobs
from glueman.formats.bes.namespaces import GLUEMAN_NS, XSI_NS, bes, wsa
from glueman.formats.bes.resources import EXECUTION_ENVIRONMENT, Resource, describe_cluster, describe_node
from glueman.formats.facts import get_common_value, get_related, known
from glueman.formats.xml.layout import NAMESPACE
from glueman.model.classes import CLASSES
from glueman.model.entity import Entity
from glueman.model.values import is_uri_reference
from glueman.snapshot.snapshot import Snapshot

_NAMING_PROFILE = "http://schemas.ggf.org/bes/2006/08/bes/naming/BasicWSAddressing"


class _Summary(NamedTuple):
    """The attributes that do not depend on the request, and so are computed once for each snapshot."""

    cluster: Resource
    is_accepting_jobs: bool
    subject: Entity | None
    """The entity that supplies CommonName and LongDescription."""
    job_count: JobCount
    manager_type: str


def build_attributes_document(snapshot: Snapshot, selection: Snapshot) -> etree._Element:
    """Build the document. Its totals describe all of `snapshot`, and its lists contain only what is in `selection`."""
    summary = snapshot.memoize(_summarize_snapshot, lambda: _summarize_snapshot(snapshot))
    # The schema prescribes the order of the children.
    document = bes.FactoryResourceAttributesDocument()

    cluster_elements = summary.cluster.build_elements()
    if cluster_elements:
        document.append(bes.BasicResourceAttributesDocument(*cluster_elements))
    document.append(bes.IsAcceptingNewActivities(str(summary.is_accepting_jobs).lower()))
    if summary.subject:
        document.append(bes.CommonName(known(summary.subject, "Name") or summary.subject.id))
        description = known(summary.subject, "Description")
        if description:
            document.append(bes.LongDescription(description))

    document.append(bes.TotalNumberOfActivities(str(summary.job_count.total)))
    if not summary.job_count.is_exact:
        document.set(f"{{{GLUEMAN_NS}}}atLeast", "TotalNumberOfActivities")
    for job in list_active_jobs(selection):
        address = known(job, "IDFromEndpoint") or job.id
        if is_uri_reference(address):
            document.append(bes.ActivityReference(wsa.Address(address)))

    document.append(bes.TotalNumberOfContainedResources(str(len(snapshot.get_instances(EXECUTION_ENVIRONMENT)))))
    type_attribute = {f"{{{XSI_NS}}}type": "bes:BasicResourceAttributesDocumentType"}
    for environment in selection.get_instances(EXECUTION_ENVIRONMENT):
        document.append(bes.ContainedResource(type_attribute, *describe_node(environment).build_elements()))

    document.append(bes.NamingProfile(_NAMING_PROFILE))
    document.append(bes.BESExtension(NAMESPACE))
    document.append(bes.BESExtension(GLUEMAN_NS))
    document.append(bes.LocalResourceManagerType(summary.manager_type))
    return document


def _summarize_snapshot(snapshot: Snapshot) -> _Summary:
    services = snapshot.get_instances(COMPUTING_SERVICE)
    domains = (next(iter(get_related(snapshot, service, "AdminDomain")), None) for service in services)
    return _Summary(
        cluster=describe_cluster(snapshot),
        is_accepting_jobs=any(accepts_jobs(snapshot, service) for service in services),
        # The only service, or else the AdminDomain that all services share.
        subject=get_common_value(services) or get_common_value(domains),
        job_count=count_jobs(snapshot),
        manager_type=_format_manager_type(snapshot),
    )


def _format_manager_type(snapshot: Snapshot) -> str:
    """Return the LocalResourceManagerType. BES requires a URI but defines none, so this one is GLUEMan's own."""
    managers = snapshot.get_instances(CLASSES["ComputingManager"])
    product_names = {(known(manager, "ProductName") or "unknown").lower() for manager in managers} or {"unknown"}
    return "urn:glueman:lrms:" + ",".join(quote(name, safe="") for name in sorted(product_names))
