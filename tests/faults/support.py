"""A site with every kind of source, and helpers for injecting faults.

Each source prints one AdminDomain. Its ID is the kind of source, and its Name is the generation of the data, which a
test increases with each change. So any output shows which version of each source it contains.
"""

import json
import os
import resource
import shutil
from functools import partial
from typing import NamedTuple

import glueman
from tests.support.system import GLUEMAN, require_program, run_command

_LOCAL_PATHS = frozendict(
    {"command": "out/command", "file": "files/a.ini", "bdii-file": "ldif/a.ldif", "bdii-script": "out/bdii-script"}
)
_REMOTE_KINDS = ("url", "listed")
KINDS = (*_LOCAL_PATHS, *_REMOTE_KINDS)
FULL_DISK_BYTES = 2000
"""A limit for the size of files, within which a run record fits and no output does."""
FULL_DISK_OPTIONS = frozendict(
    preexec_fn=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (FULL_DISK_BYTES, FULL_DISK_BYTES))
)


def build_document(kind, generation):
    padding = "x" * 10 * FULL_DISK_BYTES
    if kind.startswith("bdii"):
        return (
            f"dn: GLUE2DomainID={kind},o=glue\nobjectClass: GLUE2Domain\nobjectClass: GLUE2AdminDomain\n"
            f"GLUE2DomainID: {kind}\nGLUE2EntityName: {generation}\nGLUE2DomainDescription: {padding}\n"
        )
    return f"[AdminDomain]\nID = {kind}\nName = {generation}\nDescription = {padding}\n"


def parse_generations(json_text):
    """Return the generation of each kind of source in a JSON document."""
    return {domain["ID"]: int(domain["Name"]) for domain in json.loads(json_text).get("AdminDomain", ())}


def build_generations(generation):
    """Return the result of `parse_generations` for a document in which every source has `generation`."""
    return dict.fromkeys(KINDS, generation)


def fetch_generations(server):
    response = server.get("/glue2?format=json")
    return parse_generations(response.text) if response.status == 200 else None


def fetch_provider_statuses(server):
    return server.get("/status").json()["sources"]


def fetch_states(server):
    return {status["state"] for status in fetch_provider_statuses(server)}


def get_unprivileged_prefix():
    """Return a command prefix that makes file modes apply even to root."""
    if os.geteuid() != 0:
        return ()
    return require_program("setpriv"), "--bounding-set=-dac_override", "--inh-caps=-all"


class LoadResult(NamedTuple):
    generations: dict[str, int]
    finding_codes: set[str]


class RunCounts(NamedTuple):
    command: int
    url: int


class MixedSite:
    """A site with one source of each of `KINDS`, all at generation 1."""

    def __init__(self, site, web):
        self.site = site
        self.web = web
        self.state_dir = site.directory / "state"
        site.write("bdii.conf", "BDII_LDIF_DIR=ldif\nBDII_PROVIDER_DIR=provider\nBDII_PLUGIN_DIR=plugin\n")
        site.write_script("provider/script", "exec cat out/bdii-script")
        (site.directory / "plugin").mkdir()
        site.write("list", f"listed {web.url}/listed\n")
        self.configure()
        self.set_generation(1)

    def configure(self, settings="ttl = 0"):
        """Write the configuration, with `settings` in every provider's table."""
        providers = {
            "command": "command = ['sh', '-c', 'echo >> runs; exec cat out/command']",
            "file": "file = 'files/*.ini'",
            "bdii": "bdii = 'bdii.conf'",
            "url": f"url = '{self.web.url}/url'",
            "sites": "sites = 'list'",
        }
        self.site.configure("".join(f"[providers.{name}]\n{line}\n{settings}\n" for name, line in providers.items()))

    def set_generation(self, generation):
        for kind, path in _LOCAL_PATHS.items():
            self.site.write(path, build_document(kind, generation))
        self.web.pages |= {f"/{kind}": build_document(kind, generation) for kind in _REMOTE_KINDS}

    def break_sources(self):
        """Make every source fail, until the next `set_generation`."""
        self.web.pages.clear()
        shutil.rmtree(self.site.directory / "out")
        for kind in "file", "bdii-file":
            self.site.write(_LOCAL_PATHS[kind], "")

    def count_runs(self):
        # The command appends one byte to this file in each run.
        return RunCounts(command=(self.site.directory / "runs").stat().st_size, url=self.web.count("/url"))

    def load(self):
        """Run the sources in this process."""
        snapshot = glueman.load(config=self.site.config)
        generations = parse_generations(glueman.render(snapshot, "json"))
        return LoadResult(generations, {finding.code for finding in glueman.validate(snapshot)})

    def render(self, *arguments, status=None, prefix=(), **options):
        """Run `glueman render -f json` in a subprocess. `options` are passed to `subprocess.run`."""
        arguments = "render", "-f", "json", *arguments
        if prefix:
            return run_command(*prefix, *GLUEMAN, *arguments, cwd=self.site.directory, status=status, **options)
        return self.site.run(*arguments, status=status, **options)

    def list_temp_files(self):
        return list(self.site.directory.rglob("*.tmp"))
