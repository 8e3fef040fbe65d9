"""Run a builtin provider as GLUEMan does, and query its output."""

import json
import sys

import pytest

import glueman
from tests.support.data import get_codes, make_snapshot
from tests.support.system import run_command


def run_builtin(name, *arguments, env=frozendict(), status=0):
    """Run the provider `name` with only the variables in `env`, so that those of this machine have no effect."""
    return run_command(sys.executable, "-P", "-m", f"glueman.providers.{name}", *arguments, env=env, status=status)


def make_valid_snapshot(*outputs):
    """Return the snapshot of `outputs`, after asserting that it has no errors or warnings."""
    snapshot = make_snapshot(*outputs, site="SITE")
    assert get_codes(snapshot, "error", "warning") == []
    return snapshot


def index_entities(snapshot, class_name, attribute):
    return {entity[attribute]: entity for entity in glueman.query(snapshot, class_name)}


def get_extensions(entity):
    return {extension.key: extension.value for extension in entity.extensions}


def get_file_system_size(directory):
    """Return the size in bytes that df reports for `directory`."""
    return int(run_command("df", "-B1", "--output=size", directory).stdout.split()[1])


def get_usable_size(directory):
    """Return the used plus the available bytes that df reports for `directory`, with a tolerance for other writers."""
    used, available = run_command("df", "-B1", "--output=used,avail", directory).stdout.split()[2:]
    return pytest.approx(int(used) + int(available), rel=0.001)


def render_srr(snapshot):
    return json.loads(glueman.render(snapshot, "srr"))["storageservice"]
