"""Generate a synthetic grid: one file for each site, as provider INI or as the LDIF of a top-level BDII.

A site has 259 entities, and a real grid has about 400 sites. The tick is the index of an update cycle: another tick
changes the counters and their timestamps.
"""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

import glueman
from benchmarks.sites import IrregularSite, LongValueSite, Site, UniqueValueSite
from glueman.formats.registry import read_source
from glueman.snapshot.build import build_snapshot

SHAPES = frozendict(ordinary=Site, unique=UniqueValueSite, long=LongValueSite, irregular=IrregularSite)
SAMPLE_JOB = '&(executable=/bin/true)(walltime="10 hours")(memory=2000)'
"""An xRSL job that the long queues of every site accept."""


def write_grid(
    directory: Path,
    sites: int | Iterable[int],
    format_name: str = "ini",
    seed: int = 1,
    tick: int = 0,
    jobs: int = 0,
    shape: str = "ordinary",
    width: int = 1,
) -> Path:
    """Write a file for each site, and return the directory.

    `sites` is the site count, or the indexes of the sites. Each computing service has `jobs` activities, and `width`
    multiplies its queues, execution environments and applications.
    """
    directory.mkdir(parents=True, exist_ok=True)
    site_indexes = range(sites) if isinstance(sites, int) else sites
    suffix = format_name.partition("-")[0]
    for index in site_indexes:
        site = SHAPES[shape](index, seed, tick, jobs, width)
        text = site.render_ini()
        if format_name != "ini":
            snapshot = build_snapshot([read_source(text.encode(), site.name, "ini")])
            text = glueman.render(snapshot, format_name, level="top")
        if format_name == "ldif":
            # Every site starts with the same two root entries, which BDII must load once and first.
            *root_entries, text = text.split("\n\n", 2)
            (directory / "00-root.ldif").write_text("\n\n".join([*root_entries, ""]))
        (directory / f"{site.name}.{suffix}").write_text(text, encoding="utf-8")
    return directory


def write_copies(original_path: Path, directory: Path, copy_count: int, id_substrings: Sequence[str]) -> Path:
    """Write `copy_count` copies of a document to `directory`, and return the directory.

    To make the IDs unique, each of `id_substrings` is prefixed with the copy's index, except in the first copy.
    """
    directory.mkdir(exist_ok=True)
    original = original_path.read_bytes()
    for index in range(copy_count):
        content = original
        if index > 0:
            for substring in id_substrings:
                content = content.replace(substring.encode(), f"{index}-{substring}".encode())
        (directory / f"{index:05}{original_path.suffix}").write_bytes(content)
    return directory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--format", dest="format_name", default="ini")
    parser.add_argument("--shape", choices=SHAPES, default="ordinary")
    parser.add_argument("--sites", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tick", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=0)
    parser.add_argument("--width", type=int, default=1)
    arguments = parser.parse_args()
    write_grid(
        arguments.directory,
        arguments.sites,
        format_name=arguments.format_name,
        seed=arguments.seed,
        tick=arguments.tick,
        jobs=arguments.jobs,
        shape=arguments.shape,
        width=arguments.width,
    )


if __name__ == "__main__":
    main()
