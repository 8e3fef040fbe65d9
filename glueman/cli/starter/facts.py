"""The facts about a site that no provider can measure. `init` writes a commented line for each, and lists them."""

from collections.abc import Iterable
from typing import NamedTuple


class Fact(NamedTuple):
    key: str
    """A key below `options` in the provider's table."""
    description: str
    example: str
    """In TOML. It is only shown in a comment, so that uncommenting a line cannot publish an invented value."""


BATCH = (Fact("vos", "The VOs, each with patterns for its accounts, groups or users", '{ atlas = ["atlas*"] }'),)
NODES = (
    Fact("node_defaults.OSName", "The operating system of the worker nodes", '"almalinux"'),
    Fact("node_defaults.OSVersion", "The release of that operating system", '"9"'),
    Fact("node_defaults.VirtualMemorySize", "The RAM plus swap of a worker node, in MB", "264000"),
)
"""A batch provider finds these only on some clusters."""
BATCH_OPTIONAL = (
    Fact("endpoints", "The CE, unless it runs on this machine", '{ arc = "https://ce.example.org:443/arex" }'),
    Fact("ce_version", "The version of the CE, which EGI requires with an endpoint", '"7.1.0"'),
    Fact("benchmarks", "The benchmark score of one core", "{ hepscore23 = 12.5 }"),
    Fact("node_defaults.ConnectivityOut", "Whether jobs can connect to the internet", "true"),
)
_STORAGE_VOS = Fact("vos", "The VOs that may use the storage", '["atlas"]')
_STORAGE_POLICIES = (
    Fact("retention", "How safely files are kept: replica, output or custodial", '"replica"'),
    Fact(
        "expiration", "What happens to old files: neverexpire, warnwhenexpired or releasewhenexpired", '"neverexpire"'
    ),
)
HOST = (_STORAGE_VOS, *_STORAGE_POLICIES)
STORAGE = (Fact("shares", "The directory of each share", '{ DATADISK = "/data" }'), *_STORAGE_POLICIES)
STORAGE_OPTIONAL = (
    # The profile requires only one MappingPolicy in the site, which the batch provider publishes.
    _STORAGE_VOS,
    Fact(
        "endpoints",
        "The URLs for remote access, with which EGI requires vos and the next three",
        '["davs://se.example.org:2880/"]',
    ),
    Fact("protocols", "Their protocols and versions", '{ webdav = "1.1" }'),
    Fact("product", "The software that serves them", '"xrootd"'),
    Fact("product_version", "Its version", '"5.7.1"'),
)


def format_placeholders(heading: str, facts: Iterable[Fact]) -> str:
    """Return commented lines of TOML: `heading`, and for each of `facts` a description and its key with no value."""
    lines = [f"#\n# {heading}\n"]
    for fact in facts:
        lines.append(f"# {fact.description}. Example: {fact.example}\n# options.{fact.key} =\n")
    return "".join(lines)
