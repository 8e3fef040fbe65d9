"""`glueman init --from-bdii`, and the report of `glueman check` on the configuration that it writes."""

import shlex

import pytest

from glueman.cli.starter.bdii import write_bdii_config
from glueman.config import load_config
from glueman.model.errors import GluemanError
from tests.bdii.support import (
    ENDPOINT_DN,
    ENDPOINT_ENTRY,
    GLUE1_ENTRY,
    HEALTH_STATE,
    SERVICE_ENTRY,
    build_record,
    build_share,
)


def migrate_conf(bdii, extra_lines=""):
    """Append `extra_lines` to bdii.conf and convert it. Return the new configuration and the notes for the operator."""
    conf_path = bdii.site.write("bdii.conf", bdii.read_conf() + extra_lines)
    config_path, notes = write_bdii_config(conf_path, bdii.site.directory / "new")
    return load_config(config_path), "\n".join(notes)


def test_init_suggests_check_command_that_lists_every_withheld_entity(bdii):
    bdii.write_static_file("site", SERVICE_ENTRY + ENDPOINT_ENTRY + GLUE1_ENTRY)
    invalid_shares = "".join(build_share(f"q{number}") for number in range(12)).replace(": production", ": open")
    bdii.site.write_script("provider/queues", f"printf '{invalid_shares}'; echo careful >&2")
    invalid_change = build_record(ENDPOINT_DN, f"{HEALTH_STATE}: fine")
    bdii.site.write_script("plugin/health", f"printf '{invalid_change}'")

    init_output = bdii.site.run("init", "--from-bdii", "bdii.conf", "my site").stdout
    assert "0.0.0.0:2170" in init_output
    assert "not loopback" in init_output

    check_arguments = shlex.split(init_output.partition("Next: glueman")[2])
    report = bdii.site.run(*check_arguments, status=1).stdout
    _, static_report, provider_report, plugin_report = report.split(str(bdii.site.directory))
    assert "1 entry outside GLUE 2.0" in static_report
    assert "withheld" not in static_report
    assert provider_report.count("ServingState has no valid value") == 12
    assert "stderr: careful" in provider_report
    assert "withheld: line 2: ComputingEndpoint door: the required HealthState" in plugin_report
    assert not (bdii.site.directory / "my site/state").exists()


@pytest.mark.parametrize(
    ("extra_lines", "expected_address", "expected_note"),
    [
        ("BDII_PORT=2135", "0.0.0.0:2135", "not loopback"),
        ('BDII_PORT=1\nexport SLAPD_PORT="2171"\nSLAPD_HOST=127.0.0.1', "127.0.0.1:2171", "only this host"),
        ("BDII_IPV6_SUPPORT=yes", "[::]:2170", "not loopback"),
    ],
)
def test_init_copies_listen_address(bdii, extra_lines, expected_address, expected_note):
    config, notes = migrate_conf(bdii, extra_lines)
    assert str(config.ldap.listen) == expected_address
    assert expected_address in notes
    assert expected_note in notes


def test_init_reads_defaults_file_of_init_script(bdii):
    bdii.site.write("etc/default/bdii", "SLAPD_PORT=2180\nSLAPD_CONF=/etc/bdii/bdii-top-slapd.conf")
    conf_text = bdii.read_conf().replace("_DIR=", "_DIR=../../") + "BDII_DELETE_DELAY=345600"
    conf_path = bdii.site.write("etc/bdii/bdii.conf", conf_text)
    config_path, _ = write_bdii_config(conf_path, bdii.site.directory / "new")
    config = load_config(config_path)
    assert config.ldap.listen.port == 2180
    assert config.ldap_level == "top"
    assert config.providers[0].max_stale == 345600


def build_service_under(parent_dn):
    return SERVICE_ENTRY.replace(",o=glue", f",{parent_dn}")


@pytest.mark.parametrize(
    ("path", "text", "expected_level", "expected_note"),
    [
        ("ldif/a.ldif", SERVICE_ENTRY, "resource", "level is resource"),
        ("ldif/a.ldif", build_service_under("GLUE2DomainID=SITE,o=glue"), "site", "level is site"),
        ("ldif/a.ldif", build_service_under("GLUE2DomainID=SITE,GLUE2GroupID=grid,o=glue"), "top", "level is top"),
        ("provider/glite-info-provider-site-glue2", "#!/bin/sh", "site", "level is site"),
        ("provider/other", "#!/bin/sh", "site", "cannot be detected, so it defaults to site"),
    ],
    ids=["resource_dn", "site_dn", "top_dn", "site_provider", "unknown"],
)
def test_init_detects_level(bdii, path, text, expected_level, expected_note):
    bdii.site.write(path, text)
    config, notes = migrate_conf(bdii)
    assert expected_note in notes
    assert config.ldap_level == expected_level


def test_init_does_not_overwrite_config(bdii):
    original_text = bdii.site.config.read_text()
    assert "glueman.toml exists" in bdii.site.run("init", "--from-bdii", "bdii.conf", status=2).stderr
    assert bdii.site.config.read_text() == original_text


@pytest.mark.parametrize(
    ("extra_lines", "expected_message"),
    [
        ("BDII_PLUGIN_DIR=", "BDII_PLUGIN_DIR is not set to a directory"),
        ("BDII_LDIF_DIR=x", "cannot list"),
        ("BDII_PORT=x", ":6:"),
    ],
)
def test_init_rejects_invalid_conf(bdii, extra_lines, expected_message):
    with pytest.raises(GluemanError, match=expected_message):
        migrate_conf(bdii, extra_lines)
    assert not (bdii.site.directory / "new").exists()
