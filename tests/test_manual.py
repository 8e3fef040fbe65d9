"""The manual's commands print the output that it shows, and its links resolve."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.ldap import LDAP_CONFIG, get_ldap_port
from tests.support.sites import Site
from tests.support.system import EXAMPLE, ROOT, require_program, run_command

ENVIRONMENT = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
TUTORIAL_BLOCKS = re.findall(r"(?ms)^```(sh|text)\n(.*?)^```$", (ROOT / "docs/first-provider.md").read_text())


def test_tutorial_commands_print_documented_output(tmp_path):
    directory = tmp_path
    result = None
    next_languages = [language for language, _ in TUTORIAL_BLOCKS[1:]] + [""]
    for (language, block), next_language in zip(TUTORIAL_BLOCKS, next_languages):
        if language == "text":
            assert block in result.stdout + result.stderr
        else:
            # A command whose output is shown may be one that fails on purpose.
            status = None if next_language == "text" else 0
            result = run_command("sh", "-ec", block, cwd=directory, env=ENVIRONMENT, status=status)
            directory = tmp_path / "first-provider"
    assert "source-stale" in result.stderr
    with Site(directory).serve() as server:
        assert json.loads(server.get("/glue2?format=json").text)["ComputingShare"][0]["WaitingJobs"] == 2


@pytest.mark.parametrize("page", ["commands", "formats", "http", "ldap", "matching"])
def test_reference_examples_print_documented_output(site, page):
    for name in "curl", "ldapsearch", "sqlite3":
        require_program(name)
    (site.directory / "realizations").symlink_to(EXAMPLE.parent)
    shutil.copy(EXAMPLE, site.directory)
    site.configure(f"{LDAP_CONFIG}[providers.example]\nfile = 'example.ini'")
    text = "".join(re.findall(r"(?ms)^```console\n(.*?)^```$", (ROOT / f"docs/{page}.md").read_text()))
    examples = re.findall(r"(?m)^\$ (.*\n(?:    .*\n)*)((?:(?!\$ ).*\n)*)", text)
    assert examples
    with site.serve() as server:
        for command, expected_output in examples:
            command = command.replace(":5988", f":{server.port}").replace(":2170", f":{get_ldap_port(server)}")
            options = {"cwd": site.directory, "env": ENVIRONMENT | {"NO_PROXY": "*"}, "status": None}
            result = run_command("sh", "-c", command, **options)
            assert (result.stdout + result.stderr).strip() == expected_output.strip(), command


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_manual_links_resolve_to_files_and_headings():
    broken_links = []
    for page in *ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md"):
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            path = page.parent / target if target else page
            if not path.exists() or (anchor and anchor not in list_anchors(path)):
                broken_links.append(f"{page.name}: {target}#{anchor}")
    assert broken_links == []
