"""Every command reports the same findings for the same input, with the exit status that docs/commands.md gives."""

import re

import pytest

import glueman
from glueman.formats.registry import get_download_suffix
from tests.support.commands import invoke_glueman
from tests.support.data import ENDPOINT, READABLE_FORMATS, SERVICE, SHARE, make_snapshot
from tests.support.web import run_web_server

HOST_DOCUMENT = '<FactoryResourceAttributesDocument xmlns="http://schemas.ggf.org/bes/2006/08/bes-factory"/>'
SITE = SERVICE + ENDPOINT + SHARE + "FreeSlots = 12345\n"
EXPIRED = "CreationTime = 2020-01-01T00:00:00Z\nValidity = 60\n"
FINDING = re.compile(r"[^\s]+: (?:error|warning|info)\[(?!format-loss)[\w-]+\].*")


def list_commands(site, input_name=None):
    """Return the arguments of each command that reads `input_name`, or by default the configured sources."""
    inputs = [input_name] if input_name else []
    from_options = ["--from", input_name] if input_name else []
    compared_name = input_name or site.config.name
    commands = [
        ["validate", *inputs],
        ["render", *inputs],
        ["query", "Share", *from_options],
        ["match", site.write("job.xrsl", "&(executable=a)"), *from_options],
        ["diff", compared_name, compared_name],
        ["embed", site.write("host", HOST_DOCUMENT), *inputs],
        ["publish", "sqlite:///glue.db", *inputs, "--dry-run"],
    ]
    return commands if input_name else [*commands, ["check"]]


def assert_same_findings(site, commands, expected_code, expected_status):
    results = {command[0]: invoke_glueman(site.directory, *command) for command in commands}
    expected_findings = set(FINDING.findall(results["validate"].output))
    assert any(f"[{expected_code}]" in finding for finding in expected_findings)
    for name, result in results.items():
        assert (name, set(FINDING.findall(result.output))) == (name, expected_findings)
        assert (name, result.exit_code) == (name, expected_status)


@pytest.mark.parametrize("format_name", READABLE_FORMATS)
def test_commands_agree_on_error_and_warning_in_each_format(site, format_name):
    text = glueman.render(make_snapshot(SITE + EXPIRED), format_name).replace("12345", "-7")
    path = site.write(f"site{get_download_suffix(format_name)}", text)
    assert_same_findings(site, list_commands(site, path.name), "bad-value", 1)


@pytest.mark.parametrize("kind", ["file", "url"])
@pytest.mark.parametrize(
    ("text", "expected_code", "expected_status"),
    [(SITE + EXPIRED, "expired", 0), ("\n", "source-empty", 2), (SITE, "unreadable", 2)],
)
def test_commands_agree_on_input(site, kind, text, expected_code, expected_status):
    name = "site.xml" if expected_code == "unreadable" else "site.ini"
    site.write(name, text)
    with run_web_server() as web:
        web.pages[f"/{name}"] = text
        input_name = name if kind == "file" else f"{web.url}/{name}"
        assert_same_findings(site, list_commands(site, input_name), expected_code, expected_status)


@pytest.mark.parametrize(
    ("script", "expected_code", "expected_status"),
    [
        ("cat site.ini; echo 'warning: a job is skipped' >&2", "provider-warning", 0),
        ("cat site.ini; echo 'Colour = red'", "unknown-attribute", 1),
        ("exit 1", "source-failed", 1),
    ],
)
def test_commands_agree_on_configured_source_whether_or_not_they_run_it(site, script, expected_code, expected_status):
    site.write("site.ini", SITE)
    site.write_script("provider", script)
    site.configure("[providers.static]\nfile = 'site.ini'\n[providers.live]\ncommand = ['./provider']")
    commands = list_commands(site)
    if expected_code == "source-failed":
        # `publish` adds a finding of its own about the data that it retains.
        commands = [command for command in commands if command[0] != "publish"]
    assert_same_findings(site, commands, expected_code, expected_status)
