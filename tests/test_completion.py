"""Tab completion in real shells."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.sites import Site
from tests.support.system import require_program, run_command, wait_until
from tests.support.terminal import open_terminal

ENVIRONMENT = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PS1": "$ ", "INPUTRC": os.devnull}
SHELL_OPTIONS = frozendict(bash=["--norc", "--noprofile"], zsh=["-f"])
SETUP_COMMANDS = frozendict(
    bash='eval "$(glueman completion bash)"',
    zsh='autoload compinit; compinit -uD; eval "$(glueman completion zsh)"',
)
CLEAR_LINE_AND_SCREEN = "\x15\x0c"  # Ctrl-U, Ctrl-L
END_MARKER = "<end>"
"""Typed after Tab. The shell echoes it only when the completion has finished."""


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("completion"))
    site.configure("[providers.queues]\ncommand = ['touch', 'ran']\n[publish.database]\nurl = 'sqlite:///x'")
    site.write("other.toml", "[providers.storage]\nfile = 'site.ini'")
    site.write("broken.toml", "[")
    site.write("site.ini", "")
    return site.directory


@pytest.fixture(scope="module", params=list(SHELL_OPTIONS))
def shell(request, site_directory):
    """An interactive shell on a terminal, with completion enabled."""
    shell_name = request.param
    command = [require_program(shell_name), *SHELL_OPTIONS[shell_name]]
    with open_terminal(*command, cwd=site_directory, env=ENVIRONMENT | {"HOME": str(site_directory)}) as terminal:
        # The quotes distinguish the command's output from the echo of the typed line.
        terminal.type(f"{SETUP_COMMANDS[shell_name]}; echo re''ady\n")
        terminal.wait_for("ready")
        yield terminal


def assert_completion(shell, site_directory, typed_text, expected_text):
    """Assert that Tab completes `typed_text` to `expected_text`, without running a provider."""
    shell.type(CLEAR_LINE_AND_SCREEN)
    wait_until(lambda: END_MARKER not in "".join(shell.lines))
    shell.type(f"glueman {typed_text}\t{END_MARKER}")
    shell.wait_for(END_MARKER)
    assert shell.lines == [f"$ glueman {expected_text}{END_MARKER}"]
    assert not (site_directory / "ran").exists()


@pytest.mark.parametrize(
    ("typed_text", "expected_text"),
    [
        ("rend", "render "),
        ("render --dia", "render --dialect "),
        ("render si", "render site.ini "),
        ("render -f xml-n", "render -f xml-nested "),
        ("render --input-format l", "render --input-format ldif "),
        ("schema -f dd", "schema -f ddl "),
        ("query computingsh", "query ComputingShare "),
        ("query Share FreeSlotsW", "query Share FreeSlotsWithDuration"),
        ("query Share AdminDomain.Dist", "query Share AdminDomain.Distributed"),
        ("query Share Name=x -f cs", "query Share Name=x -f csv "),
        ("query Share -a Name,MappingPolicy.Ru", "query Share -a Name,MappingPolicy.Rule "),
        ("query Share -s Name,-MaxWal", "query Share -s Name,-MaxWallTime "),
        ("validate --silence expired,bad-v", "validate --silence expired,bad-value "),
        ("explain ComputingShare.MaxWal", "explain ComputingShare.MaxWallTime "),
        ("explain dangl", "explain dangling-link "),
        ("diff --ignore Creat", "diff --ignore CreationTime "),
        ("check q", "check queues "),
        ("refresh -c other.toml s", "refresh -c other.toml storage "),
        ("refresh -c ~/other.toml s", "refresh -c ~/other.toml storage "),
        ("refresh --config=other.toml s", "refresh --config=other.toml storage "),
        ("query --from http://127.0.0.1:1 computingsh", "query --from http://127.0.0.1:1 ComputingShare "),
        ("check -c broken.toml q", "check -c broken.toml q"),
        ("publish d", "publish database "),
    ],
)
def test_completion_expands_prefix(shell, site_directory, typed_text, expected_text):
    assert_completion(shell, site_directory, typed_text, expected_text)


@pytest.mark.parametrize("shell", ["bash"], indirect=True)
def test_bash_completion_expands_value_after_equals_sign(shell, site_directory):
    assert_completion(shell, site_directory, "render --format=ld", "render --format=ldif ")


def test_fish_completion_lists_commands_and_conditions(site_directory):
    script = "glueman completion fish | source; complete -C 'glueman che'; complete -C 'glueman query Share MaxWal'"
    environment = os.environ | ENVIRONMENT | {"HOME": str(site_directory)}
    result = run_command(require_program("fish"), "--no-config", "-c", script, env=environment)
    assert {line.split("\t")[0] for line in result.stdout.splitlines()} == {"check", "MaxWallTime=", "MaxWallTime!="}
