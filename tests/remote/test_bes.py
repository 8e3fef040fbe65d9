"""A BES service as a remote source."""

import glueman
from tests.remote.support import (
    PLAIN_BES_TEMPLATE,
    SITE_INI,
    configure_url_provider,
    list_finding_codes,
    list_findings,
    make_raw_page,
    parse_entities,
    render_entities,
)
from tests.support.data import make_snapshot

NODE_TEMPLATE = """<ContainedResource><ResourceName>{name}</ResourceName><OperatingSystem><j:OperatingSystemType>
<j:OperatingSystemName>LINUX</j:OperatingSystemName></j:OperatingSystemType></OperatingSystem>
<CPUArchitecture><j:CPUArchitectureName>x86_64</j:CPUArchitectureName></CPUArchitecture>
<CPUCount>8.0</CPUCount><CPUSpeed>2.4E9</CPUSpeed><PhysicalMemory>{memory}</PhysicalMemory></ContainedResource>"""


def build_bes_response(memory_by_node):
    nodes = "".join(NODE_TEMPLATE.format(name=name, memory=memory) for name, memory in memory_by_node.items())
    return PLAIN_BES_TEMPLATE.format(nodes=nodes)


def test_plain_bes_becomes_service_with_one_environment_per_node_type(site, web):
    web.pages["/bes"] = build_bes_response({"a": 16e9, "b": 16e9, "c": "6.4E10"})
    url = f"{web.url}/bes"
    configure_url_provider(site, f"bes+{url}")
    entities = render_entities(site)

    def get_environment_values(number):
        environment = entities["ExecutionEnvironment", f"{url}#nodes-{number}"]
        attributes = "TotalInstances", "MainMemorySize", "LogicalCPUs", "CPUClockSpeed", "Platform", "OSFamily"
        return [environment[attribute][0] for attribute in attributes]

    assert entities["ComputingService", url]["TotalJobs"] == (7,)
    assert entities["ComputingEndpoint", f"{url}#endpoint"]["ServingState"] == ("production",)
    assert entities["ComputingShare", f"{url}#share"]["ResourceID"] == (f"{url}#nodes-1", f"{url}#nodes-2")
    assert get_environment_values(1) == [2, 16000, 8, 2400, "amd64", "linux"]
    assert get_environment_values(2) == [1, 64000, 8, 2400, "amd64", "linux"]
    assert "assumed-value" in {finding["code"] for finding in list_findings(site)}
    _, headers, body = web.requests[0]
    assert headers["SOAPAction"].endswith('/GetFactoryAttributesDocument"')
    assert b"GetFactoryAttributesDocument/>" in body


def test_long_bes_response_is_parsed_to_its_end(site, web):
    response = build_bes_response(dict.fromkeys(range(500), 16e9))
    url = f"{web.url}/bes"
    configure_url_provider(site, f"bes+{url}")
    web.pages["/bes"] = response
    assert render_entities(site)["ExecutionEnvironment", f"{url}#nodes-1"]["TotalInstances"] == (500,)

    glue_xml = glueman.render(make_snapshot(SITE_INI), "xml").partition("?>")[2]
    web.pages["/bes"] = response.replace("<LocalResourceManagerType>", f"{glue_xml}<LocalResourceManagerType>")
    assert render_entities(site) == parse_entities(SITE_INI)

    web.pages["/bes"] = response.removesuffix("</s:Envelope>")
    assert ("unreadable", "remote") in list_finding_codes(site)


def test_soap_fault_is_reported_with_its_reason(site, web):
    web.pages["/bes"] = make_raw_page(
        b"HTTP/1.0 500 Error\r\n\r\n",
        b'<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>',
        b'<Fault><faultstring xmlns="">Not you</faultstring></Fault>',
        b"</Body></Envelope>",
    )
    configure_url_provider(site, f"bes+{web.url}/bes")
    assert list_findings(site)[0]["message"] == 'the server answered 500: "Not you"'
