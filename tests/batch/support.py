"""Run a batch provider on a recording or on stub commands, and query its output."""

import json
import shlex
import tempfile
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import glueman
from tests.support.data import get_codes, make_snapshot
from tests.support.system import require_program, require_shared, run_module

SITE_DETAILS = """
[AdminDomain]
ID = SITE
[Location]
ID = urn:location
Country = Switzerland
DomainID = SITE
[Contact]
ID = urn:contact
Detail = mailto:grid@example.org
Type = general
DomainID = SITE
"""
ARC_OPTION = "--endpoints=arc=https://ce.example.org:443/arex"
HTCONDOR_CE_OPTION = "--endpoints=htcondor-ce=ce.example.org"


def read_sample(path):
    return require_shared(f"samples/batch/{path}").read_text()


def convert_mib_to_mb(mebibytes):
    return mebibytes * 2**20 // 10**6


def _get_value(entity, name):
    """Return the attribute `name` of `entity`, or its extension KEY if `name` is `Extension.KEY`."""
    if not name.startswith("Extension."):
        return entity[name]
    extensions = {extension.key: extension.value for extension in entity.extensions}
    return extensions.get(name.removeprefix("Extension."))


def assert_attributes(entity, **expected):
    actual = {name: _get_value(entity, name) for name in expected}
    assert actual == expected, f"{entity.id} has {actual}; expected {expected}"


def assert_extensions(entity, **expected):
    assert_attributes(entity, **{f"Extension.{key}": value for key, value in expected.items()})


class ProviderOutput:
    """The entities of one computing service, and the provider's standard error. `shares` is indexed by Name."""

    def __init__(self, snapshot, warnings=""):
        self.snapshot = snapshot
        self.warnings = warnings
        (self.service,) = self.query_entities("ComputingService")
        (self.manager,) = self.query_entities("ComputingManager")
        self.shares = {share["Name"]: share for share in self.query_entities("ComputingShare")}

    def query_entities(self, class_name, *conditions):
        return glueman.query(self.snapshot, class_name, *conditions)

    def select_rows(self, class_name, columns, *conditions):
        """Return a tuple of the space-separated `columns` for each matching entity, sorted by repr."""
        entities = self.query_entities(class_name, *conditions)
        rows = [tuple(_get_value(entity, name) for name in columns.split()) for entity in entities]
        return sorted(rows, key=repr)

    def assert_egi_compliant(self):
        findings = glueman.validate(self.snapshot, profile="egi")
        violations = [
            finding
            for finding in findings
            if finding.severity == "error" or finding.code.startswith(("dirac-", "arc-"))
        ]
        assert violations == []


def parse_provider_output(result):
    """Return the `ProviderOutput` of the completed process `result`, and assert that the output is valid."""
    snapshot = make_snapshot(result.stdout, SITE_DETAILS, site="SITE")
    assert get_codes(snapshot) == []
    assert {"dangling-link", "repeated-id", "conflict"}.isdisjoint(get_codes(snapshot, "warning"))
    return ProviderOutput(snapshot, result.stderr)


class StubError(NamedTuple):
    """The response of a stub command that prints only to standard error."""

    status: int
    stderr: str


class FakeCluster:
    """Runs batch providers in isolation: PATH contains only the stubs, and no other variable is inherited."""

    def __init__(self, directory):
        self.directory = directory
        self.stub_directory = directory / "bin"
        self.stub_directory.mkdir()
        self._call_log = directory / "calls"

    def write_recording(self, outputs):
        """Write `outputs`, which maps topics to text or JSON values, to a new directory, and return its path."""
        directory = Path(tempfile.mkdtemp(dir=self.directory))
        for topic, output in outputs.items():
            text = textwrap.dedent(output).lstrip("\n") if isinstance(output, str) else json.dumps(output)
            (directory / f"{topic}.txt").write_text(text, encoding="utf-8")
        return directory

    def install_stubs(self, responses):
        """Write stub commands. `responses` maps the prefix of a command line to its output or to a `StubError`."""
        cases_by_program = defaultdict(list)
        for prefix, response in responses.items():
            program, _, arguments = prefix.partition(" ")
            if isinstance(response, StubError):
                action = f"echo {shlex.quote(response.stderr)} >&2; exit {response.status}"
            else:
                action = f"{require_program('cat')} {self.write_recording({'output': response})}/output.txt"
            cases_by_program[program].append(f"{shlex.quote(arguments)}*) {action};;")
        for program, cases in cases_by_program.items():
            log_command = f'echo "{program} $*" >>{self._call_log}'
            lines = ["#!/bin/sh", log_command, 'case "$*" in', *cases, "*) exit 64;;", "esac"]
            path = self.stub_directory / program
            path.write_text("\n".join(lines))
            path.chmod(0o755)

    def pop_calls(self):
        """Return the command lines that the stubs have received, and clear the log."""
        lines = self._call_log.read_text().splitlines()
        self._call_log.unlink()
        return lines

    def run_provider(self, builtin, *options, **outputs):
        """Run `builtin`, and assert that its output is valid. `outputs`, by topic, are replayed if there are any."""
        return parse_provider_output(self._run_process(builtin, options, outputs, status=0))

    def run_failing_provider(self, builtin, *options, status=1, **outputs):
        """Run `builtin`, assert that it exits with `status` and prints no entity, and return its standard error."""
        result = self._run_process(builtin, options, outputs, status)
        assert result.stdout == ""
        return result.stderr

    def _run_process(self, builtin, options, outputs, status):
        command = [f"glueman.providers.{builtin}"]
        if outputs:
            command.append(f"--replay={self.write_recording(outputs)}")
        result = run_module(*command, *options, env={"PATH": str(self.stub_directory), "TZ": "UTC"}, status=status)
        assert "Traceback" not in result.stderr
        return result
