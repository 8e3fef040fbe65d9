"""Sample data and helpers for the tests of remote sources.

Entities are compared as dictionaries that map (class name, ID) to the entity's values.
"""

import json
import re

from glueman.formats.registry import read_source
from glueman.snapshot.build import build_snapshot
from tests.support.system import require_program, run_command, wait_until
from tests.support.web import build_site_ini

SITE_INI = build_site_ini("A")
JOB_INI = "[ComputingActivity]\nID = urn:job\nState = running\nOwner = CN=Someone\nShareID = urn:a/s\n"
PLAIN_BES_TEMPLATE = """<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>
<GetFactoryAttributesDocumentResponse xmlns="http://schemas.ggf.org/bes/2006/08/bes-factory"
 xmlns:j="http://schemas.ggf.org/jsdl/2005/11/jsdl"><FactoryResourceAttributesDocument>
<IsAcceptingNewActivities>true</IsAcceptingNewActivities><CommonName>Cluster</CommonName>
<TotalNumberOfActivities>7</TotalNumberOfActivities>{nodes}
<LocalResourceManagerType>urn:lrms:pbs</LocalResourceManagerType>
</FactoryResourceAttributesDocument></GetFactoryAttributesDocumentResponse></s:Body></s:Envelope>"""


def dump_entities(snapshot):
    return {(entity.cls.name, entity.id): entity.values for entity in snapshot}


def parse_entities(*documents):
    """Return the entities of `documents`, merged like local sources."""
    sources = (read_source(document.encode(), str(index)) for index, document in enumerate(documents))
    return dump_entities(build_snapshot(sources))


def set_health_unknown(ini):
    """Return `ini` as it is published while its source is failing."""
    return ini.replace("HealthState = ok", "HealthState = unknown")


def make_raw_page(*chunks):
    """Return a page for the `web` fixture that sends `chunks` as the whole response, including the status line."""
    return lambda handler: handler.wfile.write(b"".join(chunks))


def configure_url_provider(site, url, extra_settings=""):
    """Configure `site` with the uncached provider "remote" for `url`, and return `site`."""
    site.configure(f"[providers.remote]\nurl = '{url}'\nttl = 0\n{extra_settings}")
    return site


def render_entities(site, *options, status=0):
    return parse_entities(site.run("render", "-f", "ini", *options, status=status).stdout)


def list_findings(site):
    return json.loads(site.run("validate", "-f", "json", status=None).stdout)


def list_finding_codes(site):
    """Return the code and the source of each error and warning."""
    return {(finding["code"], finding["source"]) for finding in list_findings(site) if finding["severity"] != "info"}


def fetch_entities(server):
    """Return the entities that `server` publishes, or None if it responds with an error."""
    response = server.get("/glue2?format=ini")
    return parse_entities(response.text) if response.status == 200 else None


def fetch_service_ids(server):
    entities = fetch_entities(server) or {}
    return {entity_id for class_name, entity_id in entities if class_name.endswith("Service")}


def fetch_value(server, class_name, entity_id, attribute):
    """Return the first value of `attribute`, or None if the entity or the attribute is not published."""
    entities = fetch_entities(server) or {}
    values = entities.get((class_name, entity_id), {}).get(attribute)
    return values[0] if values else None


def fetch_health_state(server, service_id):
    return fetch_value(server, "ComputingEndpoint", f"{service_id}/e", "HealthState")


def fetch_free_slots(server, service_id):
    return fetch_value(server, "ComputingShare", f"{service_id}/s", "FreeSlots")


def get_ldap_url(server):
    return wait_until(lambda: re.search(r"listening on (ldap://\S+)", server.log))[1]


def search_dns(url, base="o=glue", search_filter="(objectClass=*)"):
    options = "-x", "-LLL", "-o", "ldif-wrap=no", "-H", url, "-b", base
    result = run_command(require_program("ldapsearch"), *options, search_filter, "1.1", status=None)
    return re.findall(r"(?m)^dn: (.*)", result.stdout)
