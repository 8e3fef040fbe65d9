"""The template filters, and the lazy import of Jinja2."""

import sys

import pytest

from glueman.model.classes import CLASSES
from glueman.serve.console.formatting import format_duration, format_value
from tests.support.system import run_command


@pytest.mark.parametrize(
    ("attribute_name", "value", "expected"),
    [
        ("MaxWallTime", 0, "0 s"),
        ("MaxWallTime", 90, "1 min 30 s"),
        ("MaxWallTime", 172800, "2 d"),
        ("MaxWallTime", 90061, "1 d 1 h"),
        ("MaxMainMemory", 999, "999 MB"),
        ("MaxMainMemory", 1500, "1.5 GB"),
        ("MaxMainMemory", 999_999, "1 TB"),
        ("MaxDiskSpace", 2 * 10**13, "20,000 EB"),
        ("FreeSlots", 12345, "12,345"),
        ("MaxWallTime", 999999999, "unknown"),
    ],
)
def test_format_value_uses_readable_units(attribute_name, value, expected):
    assert format_value(value, CLASSES["ComputingShare"].attributes[attribute_name]) == expected


@pytest.mark.parametrize(
    ("seconds", "expected"), [(0.0001, "1 ms"), (0.25, "250 ms"), (1.54, "1.5 s"), (9.99, "10 s"), (61.5, "1 min 1 s")]
)
def test_format_duration_rounds_fractional_seconds(seconds, expected):
    assert format_duration(seconds) == expected


def test_server_does_not_import_jinja_before_first_page():
    code = """
import sys
import glueman.serve.daemon
import glueman.serve.console.rendering
print("jinja2" in sys.modules)
"""
    assert run_command(sys.executable, "-c", code).stdout == "False\n"
