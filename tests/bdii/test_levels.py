"""A grid of real BDIIs at the resource, site and top levels, and the same grid migrated as in docs/from-bdii.md."""

import re
from contextlib import ExitStack

import pytest

from benchmarks.bdii import run_bdii
from benchmarks.measuring import reserve_port
from tests.bdii.grid import HOSTS, fetch_entries, fetch_ldif, migrate_host, write_static_files
from tests.support.sites import Site
from tests.support.system import require_system_file, wait_until


def emulate_ldap_provider(host, ports):
    """Return what glite-info-provider-ldap prints for the list of `host`. Debian does not package that script."""
    is_top = host.level == "top"
    glue1_suffix = f"mds-vo-name={'local' if is_top else host.site},o=grid"
    glue2_suffix = "GLUE2GroupID=grid,o=glue" if is_top else f"GLUE2DomainID={host.site},o=glue"
    records = []
    for _, host_name, base_dn in host.site_list:
        base_dns = [base_dn]
        if base_dn.endswith("o=grid"):
            name = re.match(r"[^=]*=(\w+)", base_dn)[1]
            base_dns.append("GLUE2GroupID=resource,o=glue" if name == "resource" else f"GLUE2DomainID={name},o=glue")
        ldif = "".join(fetch_ldif(ports[host_name], dn) for dn in base_dns)
        ldif = re.sub(r"(?im)^(dn: .*?)(mds-vo-name=(local|resource),)?o=grid$", rf"\1{glue1_suffix}", ldif)
        ldif = re.sub(r"(?im)^(dn: .*)o=glue$", rf"\1{glue2_suffix}", ldif)
        if not is_top:
            ldif = re.sub(r"(?im)^mds-vo-name: .*", f"mds-vo-name: {host.site}", ldif)
        records.append(ldif)
    return "".join(records)


@pytest.fixture(scope="module")
def real_ports(tmp_path_factory):
    """The port of each real BDII, after the entries have propagated through all levels."""
    require_system_file("/usr/sbin/bdii-update")
    sites = {name: Site(tmp_path_factory.mktemp(name)) for name in HOSTS}
    with ExitStack() as stack:
        bdiis = {}
        for name, host in HOSTS.items():
            write_static_files(sites[name], host)
            bdiis[name] = stack.enter_context(run_bdii(sites[name].directory / "ldif"))
            bdiis[name].run_cycle()
        ports = {name: bdii.port for name, bdii in bdiis.items()}
        for name, host in HOSTS.items():
            if host.site_list:
                sites[name].write("ldif/remote.ldif", emulate_ldap_provider(host, ports))
                bdiis[name].run_cycle()
        yield ports


@pytest.mark.live
@pytest.mark.parametrize("migrated_names", [tuple(HOSTS), ("NORTH",), ("top",)], ids=["all", "site", "top"])
def test_migrated_hosts_serve_same_entries_as_bdii(tmp_path, real_ports, migrated_names):
    ports = real_ports | {name: reserve_port() for name in migrated_names}
    expected = {name: fetch_entries(real_ports[name]) for name in migrated_names}
    # 6 hosts with 5 entries, 3 sites with 2 more, and the top level's resource tree, less the subsite's GLUE 1.3.
    assert len(fetch_entries(real_ports["top"])) == 6 * 5 + 3 * 2 + 5 - 2
    with ExitStack() as stack:
        servers = [
            stack.enter_context(migrate_host(tmp_path / name, HOSTS[name], ports, ports[name]).serve())
            for name in migrated_names
        ]
        for name in migrated_names:
            try:
                wait_until(lambda name=name: fetch_entries(ports[name]) == expected[name])
            except TimeoutError:
                assert fetch_entries(ports[name]) == expected[name], name
        for server in servers:
            assert not re.findall(r".*\[(?:id-clash|grafted|repeated-id|dn-mismatch)\].*", server.log)
