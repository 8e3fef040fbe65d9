"""The removal of looped data, which the provenance in a response identifies."""

import json

from glueman.snapshot.build import build_snapshot
from glueman.snapshot.provenance import SERVER_ID, format_preamble
from glueman.sources.remote.reading import parse_response, remove_looped_data
from tests.remote.support import dump_entities, parse_entities
from tests.support.web import build_site_ini

SITE_WITH_LOCATION = build_site_ini("V") + "[Location]\nID = urn:l\nDomainID = V\nLatitude = north\n"


def parse_with_looped_id(document, class_name):
    """Parse a response whose provenance says that the `class_name` urn:l has passed through this server."""
    route = {"via": [SERVER_ID], "stale_since": None, "names": {class_name: ["urn:l"]}}
    preamble = format_preamble(json.dumps({"server": "01", "trails": [route]}).encode())
    return parse_response("http://upstream.invalid", preamble + document.encode(), "remote")


def test_remove_looped_data_preserves_same_id_in_another_class():
    looped_manager = "[ComputingManager]\nID = urn:l\nProductName = pbs\n"
    data = remove_looped_data(parse_with_looped_id(SITE_WITH_LOCATION + looped_manager, "Manager"))
    assert dump_entities(build_snapshot([data])) == parse_entities(SITE_WITH_LOCATION)
    assert [finding.attribute for finding in data.findings] == ["Latitude"]


def test_remove_looped_data_removes_links_and_findings_of_entity():
    data = remove_looped_data(parse_with_looped_id(SITE_WITH_LOCATION, "Location"))
    assert dump_entities(build_snapshot([data])) == parse_entities(build_site_ini("V"))
    assert not data.findings
