"""Hierarchies and loops of aggregators, with real servers at each level."""

import signal
from contextlib import ExitStack

import pytest

import glueman
from benchmarks.measuring import reserve_port
from tests.remote.support import (
    fetch_entities,
    fetch_free_slots,
    fetch_health_state,
    fetch_service_ids,
    get_ldap_url,
    parse_entities,
    render_entities,
    search_dns,
    set_health_unknown,
)
from tests.support.data import make_snapshot
from tests.support.slapd import Slapd
from tests.support.system import require_shared, wait_until
from tests.support.web import HANG, build_site_ini

FAST_SCHEDULE = "ttl = 0.2\ntimeout = 3\n"
GLUE1_LDIF = """dn: o=grid
objectClass: organization
o: grid

dn: Mds-Vo-name=resource,o=grid
objectClass: Mds
Mds-Vo-name: resource

dn: GlueServiceUniqueID=old,Mds-Vo-name=resource,o=grid
objectClass: GlueTop
objectClass: GlueService
GlueServiceUniqueID: old
"""


def format_ldap_config(level, port=0):
    return f"[ldap]\nlisten = '127.0.0.1:{port}'\nlevel = '{level}'\n"


def serve_resource(create_site, name, ini):
    site = create_site(name, "[providers.own]\nfile = 'own.ini'")
    site.write("own.ini", ini)
    return site.serve()


def wait_for_entities(server, *documents):
    expected = parse_entities(*documents)
    wait_until(lambda: fetch_entities(server) == expected)


def count_service_entries(server, service_id):
    return len(search_dns(get_ldap_url(server), search_filter=f"(GLUE2ServiceID={service_id})"))


def test_top_level_publishes_union_while_sites_hang_fail_conflict_and_recover(create_site, tmp_path, web):
    north = {host: build_site_ini("NORTH", host=host, domain=False) for host in ("http", "bes", "slapd")}
    north["domain"] = "[AdminDomain]\nID = NORTH\n"
    south = build_site_ini("SOUTH")
    east = build_site_ini("EAST")
    west = build_site_ini("WEST")
    north_slapd = Slapd(tmp_path, suffixes=("o=glue", "o=grid")).add(GLUE1_LDIF, "o=grid")
    north_slapd.add(glueman.render(make_snapshot(north["slapd"]), "ldif", level="resource"))
    south_slapd = Slapd(tmp_path).add(glueman.render(make_snapshot(south), "ldif"))
    web.pages |= {"/east": east, "/west": west}
    with ExitStack() as stack, ExitStack() as south_stack:
        http_server = stack.enter_context(serve_resource(create_site, "http", north["http"]))
        bes_server = stack.enter_context(serve_resource(create_site, "bes", north["bes"]))
        stack.enter_context(north_slapd.start())
        south_stack.enter_context(south_slapd.start())
        north_site = create_site(
            "north",
            f"site = 'NORTH'\n{format_ldap_config('site')}[providers.services]\nsites = 'list'\n{FAST_SCHEDULE}",
        )
        north_site.write(
            "list",
            f"CE {http_server.url}\nBES bes+{bes_server.url}/bes\nOLD {north_slapd.url}/mds-vo-name=resource,o=grid\n",
        )
        north_server = stack.enter_context(north_site.serve())
        top_site = create_site("top", f"{format_ldap_config('top')}[providers.grid]\nsites = 'list'\n{FAST_SCHEDULE}")
        top_site.write(
            "list",
            f"west {web.url}/west\n"
            f"NORTH {get_ldap_url(north_server)}/mds-vo-name=NORTH,o=grid\n"
            f"SOUTH {south_slapd.url}/mds-vo-name=SOUTH,o=grid\n"
            f"east-ce {web.url}/east\n",
        )

        with top_site.serve() as top:
            wait_for_entities(top, *north.values(), south, east, west)
            wait_until(lambda: top.get("/healthz").status == 200)
            domains_by_host = dict.fromkeys(("http", "bes", "slapd"), "NORTH")
            domains_by_host |= {"south": "SOUTH", "east": "EAST", "west": "WEST"}
            assert sorted(search_dns(get_ldap_url(top), search_filter="(objectClass=GLUE2Service)")) == sorted(
                f"GLUE2ServiceID=urn:{host},GLUE2GroupID=resource,GLUE2DomainID={domain},GLUE2GroupID=grid,o=glue"
                for host, domain in domains_by_host.items()
            )
            (glue1_dn,) = search_dns(get_ldap_url(top), "o=grid", "(objectClass=GlueService)")
            assert glue1_dn.lower() == "glueserviceuniqueid=old,mds-vo-name=north,mds-vo-name=local,o=grid"

            # A resource of NORTH hangs, SOUTH fails, and WEST grafts onto NORTH and declares EAST's IDs.
            bes_server.process.send_signal(signal.SIGSTOP)
            stack.callback(bes_server.process.send_signal, signal.SIGCONT)
            south_stack.close()
            graft = "[MappingPolicy]\nID = urn:x\nScheme = basic\nRule = ALL\nShareID = urn:http/s\n"
            web.pages["/west"] = west + graft + build_site_ini("WEST", 999, host="east", domain=False)
            degraded_north = {**north, "bes": set_health_unknown(north["bes"])}
            wait_for_entities(top, *degraded_north.values(), set_health_unknown(south), east, west)
            wait_until(lambda: "grafted" in top.log and "id-clash" in top.log and "upstream-stale" in top.log)
            assert top.get_source_status("grid")["states"] == {"ok": 3, "stale": 2}
            assert count_service_entries(top, "urn:east") == 2
            web.pages["/east"] = HANG

        # EAST keeps its IDs after a restart, although WEST is first in the list and EAST does not respond.
        with top_site.serve() as top:
            wait_for_entities(top, *degraded_north.values(), set_health_unknown(south), set_health_unknown(east), west)
            bes_server.process.send_signal(signal.SIGCONT)
            south_stack.enter_context(south_slapd.start())
            east = build_site_ini("EAST", 5)
            web.pages |= {"/east": east, "/west": west}
            wait_for_entities(top, *north.values(), south, east, west)
            wait_until(lambda: top.get("/healthz").status == 200)
            # Only the shadowed entry in LDAP shows whether WEST has been fetched again.
            wait_until(lambda: count_service_entries(top, "urn:east") == 1)


def test_arc_ldap_tree_keeps_its_structure_below_site(site, web):
    arc_ldif = require_shared("samples/glue2-ldif/arc-6.17-generated.ldif").read_text()
    web.pages["/arc"] = arc_ldif
    site.configure(f"site = 'S'\n[providers.arc]\nurl = '{web.url}/arc'")
    original = glueman.render(make_snapshot(arc_ldif), "ldif")
    expected = original.replace("=services,o=glue", "=services,GLUE2DomainID=S,o=glue")
    actual = site.run("render", "-f", "ldif", "--activities", status=None).stdout
    assert set(expected.split("\n\n")) <= set(actual.split("\n\n"))


def test_shadowed_entry_is_not_passed_to_next_level(create_site, web):
    web.pages |= {"/owner": build_site_ini("V"), "/conflicting": build_site_ini("A", 999, host="v")}
    middle_site = create_site("middle", f"{format_ldap_config('top')}[providers.v]\nurl = '{web.url}/owner'\n")
    middle_site.run("render")
    middle_site.configure(f"{middle_site.config.read_text()}[providers.l]\nurl = '{web.url}/conflicting'")
    with middle_site.serve() as server:
        wait_until(lambda: count_service_entries(server, "urn:v") == 2)
        for name, url in ("ldap", get_ldap_url(server)), ("http", f"{server.url}/glue2?format=ldif"):
            top_site = create_site(name, f"[providers.remote]\nurl = '{url}'")
            assert render_entities(top_site) == fetch_entities(server)


def test_max_stale_counts_from_first_upstream_failure(create_site, web, skip_ahead):
    web.pages |= {"/a": build_site_ini("A"), "/b": build_site_ini("B")}
    providers = "".join(f"[providers.{name}]\nurl = '{web.url}/{name}'\n{FAST_SCHEDULE}" for name in "ab")
    with create_site("middle", providers).serve() as middle:
        top_site = create_site("top", f"[providers.remote]\nurl = '{middle.url}'\n{FAST_SCHEDULE}max_stale = 200")
        with top_site.serve() as top:
            wait_until(lambda: fetch_service_ids(top) == {"urn:a", "urn:b"})
            web.pages["/a"] = None
            wait_until(lambda: fetch_health_state(top, "urn:a") == "unknown")
            assert top.get_source_status("remote")["state"] == "stale"
            assert top.get("/healthz").status == 503

            skip_ahead(200)
            wait_until(lambda: fetch_service_ids(top) == {"urn:b"})
            assert fetch_service_ids(middle) == {"urn:a", "urn:b"}
            assert fetch_health_state(top, "urn:b") == "ok"

            web.pages["/a"] = build_site_ini("A")
            wait_until(lambda: fetch_health_state(top, "urn:a") == "ok")


@pytest.mark.parametrize("event", ["fails", "is removed"])
def test_aggregator_loop_neither_grows_nor_retains_lost_site(create_site, web, event):
    http_ports = {name: reserve_port() for name in "abc"}
    ldap_port = reserve_port()
    ldap_url = f"ldap://127.0.0.1:{ldap_port}"
    # Each aggregator fetches its own site and the previous aggregator. "a" also fetches the site X, and itself.
    peer_urls = {
        "a": ldap_url,
        "b": f"http://127.0.0.1:{http_ports['a']}",
        "c": f"bes+http://127.0.0.1:{http_ports['b']}/bes",
    }
    web.pages |= {f"/{name}": build_site_ini(name.upper()) for name in "abcx"}
    with ExitStack() as stack:
        sites = {}
        servers = {}
        for name, port in http_ports.items():
            ldap_config = format_ldap_config("top", ldap_port) if name == "c" else ""
            extra_lines = f"x {web.url}/x\nself http://127.0.0.1:{port}\n" if name == "a" else ""
            site = create_site(name, f"{ldap_config}[providers.all]\nsites = 'list'\n{FAST_SCHEDULE}max_stale = 2")
            site.write("list", f"peer {peer_urls[name]}\nown {web.url}/{name}\n{extra_lines}")
            sites[name] = site
            servers[name] = stack.enter_context(site.serve("--listen", f"127.0.0.1:{port}"))

        def wait_until_all_publish(page_names):
            expected = parse_entities(*(web.pages[f"/{name}"] for name in page_names))
            wait_until(lambda: all(fetch_entities(server) == expected for server in servers.values()))

        wait_until_all_publish("abcx")
        web.pages["/x"] = build_site_ini("X", 7)
        wait_until_all_publish("abcx")
        assert fetch_free_slots(servers["c"], "urn:x") == 7

        dns_with_x = search_dns(ldap_url)
        if event == "fails":
            web.pages["/x"] = None
        else:
            sites["a"].write("list", f"peer {ldap_url}\nown {web.url}/a\n")
        wait_until_all_publish("abc")
        wait_until(lambda: search_dns(ldap_url) == [dn for dn in dns_with_x if "DomainID=X" not in dn])
        assert not any("id-clash" in server.log for server in servers.values())
