"""The facts that `glueman init` lists are exactly those that the EGI profile requires and no provider measures."""

import re
import tomllib

import pytest

import glueman
from tests.modules.support import write_tree
from tests.support.slurm import slurm
from tests.support.system import require_program

pytestmark = pytest.mark.live
__all__ = ["slurm"]

STORAGE_VALUES = {"vos": '["atlas"]', "retention": '"replica"', "expiration": '"neverexpire"'}
VALUES_BY_TABLE = {
    "slurm": {
        "vos": '["atlas"]',
        "node_defaults.OSName": '"almalinux"',
        "node_defaults.OSVersion": '"9"',
        "node_defaults.VirtualMemorySize": "70000",
    },
    "storage": {"shares": '{ DATADISK = "data" }', **STORAGE_VALUES},
    "host": STORAGE_VALUES,
}
SITE_VALUES = {
    "Detail": "mailto:admin@site.example.org",
    "Place": "Uppsala",
    "Country": "Sweden",
    "Latitude": "59.86",
    "Longitude": "17.64",
}


def parse_listed_facts(output):
    """Return the provider's name, or "site", and the key of each fact in the `output` of init."""
    facts = []
    for line in output.splitlines():
        if line.startswith("In "):
            match = re.search(r"\[providers\.(\w+)\]", line)
            table = match[1] if match else "site"
        elif line.startswith("  "):
            facts.append((table, line.split()[0]))
    return facts


class Administrator:
    """Runs init, and then only uncomments and completes the lines that it wrote."""

    def __init__(self, site, environment):
        self._site = site
        tree = write_tree(site.directory / "modules", {"Python/3.11.3-GCCcore-12.3.0": "#%Module"})
        (site.directory / "data").mkdir()
        output = site.run("init", "--site", "SITE", env={**environment, "MODULEPATH": str(tree)}).stdout
        self.listed_facts = parse_listed_facts(output)
        self.config_text = site.config.read_text()
        self._site_file_text = (site.directory / "site.ini").read_text()

    def fill_in(self, facts, values_by_table=VALUES_BY_TABLE):
        tables = re.split(r"(?m)^(?=(?:# )?\[providers\.)", self.config_text)
        for index, text in enumerate(tables[1:], 1):
            table = re.search(r"\[providers\.(\w+)\]", text)[1]
            text = re.sub(r"(?m)^# (?=\[providers|builtin)", "", text)
            for key in (key for fact_table, key in facts if fact_table == table != "site"):
                assert f"# options.{key} =\n" in text
                text = text.replace(f"# options.{key} =\n", f"options.{key} = {values_by_table[table][key]}\n")
            tables[index] = text
        self._site.configure("".join(tables))

        sections = self._site_file_text.split("\n\n")
        for index, text in enumerate(sections):
            if ("site", text.split()[1]) in facts:
                text = re.sub(r"(?m)^# ", "", text)
                sections[index] = re.sub(r"(?m)^(\w+) =$", lambda match: f"{match[0]} {SITE_VALUES[match[1]]}", text)
        self._site.write("site.ini", "\n\n".join(sections))

    def validate(self):
        """Return the errors and warnings of the EGI profile."""
        findings = glueman.validate(glueman.load(config=self._site.config), profile="egi")
        return [f"{finding.code} {finding.id}: {finding.message}" for finding in findings if finding.severity != "info"]


@pytest.fixture
def slurm_administrator(site, slurm):
    # With the real PATH, the provider would detect any installed CE.
    (site.directory / "bin").mkdir()
    for program in "scontrol", "sinfo", "squeue":
        (site.directory / "bin" / program).symlink_to(require_program(program))
    return Administrator(site, {"PATH": str(site.directory / "bin"), "SLURM_CONF": str(slurm.config_path)})


@pytest.fixture
def host_administrator(site):
    return Administrator(site, {"PATH": str(site.directory / "bin")})


@pytest.mark.parametrize("fixture_name", ["slurm_administrator", "host_administrator"])
def test_init_lists_facts_that_are_sufficient_and_necessary(request, fixture_name):
    administrator = request.getfixturevalue(fixture_name)
    facts = administrator.listed_facts
    assert {table for table, _ in facts} in ({"slurm", "storage", "site"}, {"host", "site"})
    administrator.fill_in(facts)
    assert administrator.validate() == []
    # Whether the provider can measure the nodes depends on the cluster, as init says.
    for omitted_fact in [fact for fact in facts if not fact[1].startswith("node_defaults.")]:
        administrator.fill_in([fact for fact in facts if fact != omitted_fact])
        assert administrator.validate(), omitted_fact


def test_init_shows_required_and_optional_examples_that_clear_profile(slurm_administrator):
    examples_by_table = {}
    for table, text in re.findall(r"(?s)\[providers\.(\w+)\](.*?)\n\n", slurm_administrator.config_text):
        text = text.replace('"/data"', '"data"').replace(".example.org", ".example.test")
        examples = re.findall(r"Example: (.*)\n# options\.(\S+) =", text)
        examples_by_table[table] = {key: example for example, key in examples}
    facts = [(table, key) for table, examples in examples_by_table.items() for key in examples]
    assert len(facts) > len(slurm_administrator.listed_facts)
    slurm_administrator.fill_in([*facts, *slurm_administrator.listed_facts[-2:]], examples_by_table)
    assert slurm_administrator.validate() == []


def test_init_writes_no_value_that_uncommenting_would_publish(slurm_administrator):
    placeholders = re.findall(r"(?m)^# (options\..*)", slurm_administrator.config_text)
    assert placeholders
    for placeholder in placeholders:
        with pytest.raises(tomllib.TOMLDecodeError):
            tomllib.loads(placeholder)
