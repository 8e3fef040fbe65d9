"""The commands on a pseudo-terminal, and with standard streams that fail."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.data import SERVICE, SHARE
from tests.support.system import EXAMPLE, GLUEMAN, run_command, run_glueman, wait_until
from tests.support.terminal import open_terminal, run_on_terminal

INI_WITH_ERROR_AND_WARNING = SERVICE + SHARE + "MaxWallTime = 48h\nResourceID = nowhere\n"
CTRL_C = "\x03"
CTRL_D = "\x04"


@pytest.mark.parametrize("command", ["validate", "render"])
def test_findings_are_coloured_only_on_colour_terminal(site, command):
    path = site.write("a.ini", INI_WITH_ERROR_AND_WARNING)
    terminal = run_on_terminal(command, path, status=1, columns=300)
    assert terminal.get_colour("error[bad-value]") == "red"
    assert terminal.get_colour("warning[dangling-link]") == "brown"  # pyte's name for ANSI yellow
    assert terminal.get_colour("expected an integer number of seconds") == "default"

    no_colour_terminal = run_on_terminal(command, path, status=1, columns=300, env={"NO_COLOR": "1"})
    assert no_colour_terminal.lines == terminal.lines
    assert no_colour_terminal.get_colour("error[bad-value]") == "default"

    assert b"\x1b" not in run_on_terminal(command, path, status=1, env={"TERM": "dumb"}).raw
    piped_result = run_glueman(command, path, status=1, env=os.environ | {"TERM": "xterm"})
    assert "\x1b" not in piped_result.stdout + piped_result.stderr


def test_diff_colours_removed_and_added_values(site):
    new_path = site.write("new.ini", EXAMPLE.read_text(encoding="utf-8").replace("= 120", "= 96"))
    terminal = run_on_terminal("diff", EXAMPLE, new_path, status=1)
    assert terminal.get_colour("- FreeSlots = 120") == "red"
    assert terminal.get_colour("+ FreeSlots = 96") == "green"


def test_table_aligns_columns_with_wide_and_combining_characters(site):
    names = ["東京大学", "Gene\u0300ve", "plain"]
    sections = [f"[UserDomain]\nID = {index}\nName = {name}\nLevel = 7\n" for index, name in enumerate(names)]
    path = site.write("a.ini", "".join(sections))
    screen = run_on_terminal("query", "UserDomain", "-a", "Name,Level", "--from", path).screen
    assert [screen.buffer[row][14].data for row in range(4)] == ["l", "7", "7", "7"]


def test_table_becomes_list_on_narrow_terminal_but_not_in_pipe():
    arguments = ["query", "ComputingShare", "-a", "ID,Name,FreeSlots", "--from", EXAMPLE]
    assert run_on_terminal(*arguments, columns=48).lines == [
        "ID         urn:glue2:ce.example.org/share/long",
        "Name       long",
        "FreeSlots  120",
    ]
    assert run_glueman(*arguments, env=os.environ | {"COLUMNS": "48"}).stdout.count("\n") == 2


def test_query_reports_empty_or_truncated_table_only_on_terminal():
    assert run_on_terminal("query", "Share", "Name=x", "--from", EXAMPLE, status=1).lines[-1] == "Nothing matches."
    assert run_on_terminal("query", "Entity", "-n", 2, "--from", EXAMPLE).lines[-1] == "2 of 12 matches"
    assert run_glueman("query", "Entity", "-n", 2, "--from", EXAMPLE).stderr == ""


def test_explain_fits_terminal_width():
    terminal = run_on_terminal("explain", "ComputingShare", columns=80)
    unstyled_text = terminal.raw.decode().replace("\x1b[1m", "").replace("\x1b[0m", "")
    assert max(map(len, unstyled_text.splitlines())) <= 80
    assert any(line.split()[:3] == ["MaxWallTime", "UInt64", "(s)"] for line in terminal.lines)


@pytest.mark.parametrize(
    ("arguments", "prints_name"),
    [
        pytest.param(["check"], False, id="check"),
        pytest.param(["validate"], False, id="validate"),
        pytest.param(["render"], True, id="render"),
        pytest.param(["query", "Share"], True, id="query"),
        pytest.param(["query", "Share", "-f", "csv"], True, id="query-csv"),
        pytest.param(["diff", "glueman.toml", EXAMPLE], False, id="diff"),
    ],
)
def test_command_escapes_control_sequences_from_provider(site, arguments, prints_name):
    site.write("data", SERVICE + SHARE + "Name = \x9b2J[red]text[/red]\nTag = \x1b]0;title\x07\n")
    site.write_script("p.sh", "cat data; printf '\\033[2J' >&2")
    site.configure("[providers.p]\ncommand = ['./p.sh']")
    terminal = run_on_terminal(*arguments, cwd=site.directory, status=1, columns=300)
    screen_text = "".join(terminal.lines)
    assert "\\x1b]0;title" in screen_text
    for sequence in "\x9b", "\x1b]", "\x1b[2J", "\x07":
        assert sequence.encode() not in terminal.raw
    if prints_name:
        assert "2J[red]text[/red]" in screen_text


@pytest.fixture
def slow_site(site):
    """A site with a provider that blocks until the file `release` exists."""
    site.write("data", SERVICE)
    site.write_script("p.sh", "echo $$ > pid; until test -e release; do sleep 0.05; done; cat data")
    site.configure("[providers.quick]\nfile = 'data'\n[providers.slow]\ncommand = ['./p.sh']")
    return site


def test_progress_names_pending_provider_and_is_erased(slow_site):
    with open_terminal(*GLUEMAN, "check", cwd=slow_site.directory) as terminal:
        terminal.wait_for("Running providers: slow")
        slow_site.write("release", "")
        assert terminal.finish() == 0
        assert [line.split()[:2] for line in terminal.lines] == [["Source", "State"], ["data", "ok"], ["slow", "ok"]]
        assert terminal.get_colour("ok") == "green"
        assert not terminal.screen.cursor.hidden


def test_progress_is_not_written_to_stdout(slow_site):
    with open_terminal(*GLUEMAN, "render", cwd=slow_site.directory, stdout=subprocess.PIPE) as terminal:
        terminal.wait_for("Running providers")
        slow_site.write("release", "")
        assert terminal.process.stdout.read().decode() == slow_site.run("render").stdout
        assert terminal.finish() == 0
        assert terminal.lines == []


def test_progress_is_hidden_while_output_pipe_is_full(slow_site):
    """A reader that stops reading is usually a pager, which is using the screen."""
    slow_site.write("data", "".join(f"[UserDomain]\nID = {number}\n" for number in range(5000)))
    with open_terminal(*GLUEMAN, "render", "data", cwd=slow_site.directory, stdout=subprocess.PIPE) as terminal:
        assert terminal.process.stdout.read(1) == b"<"
        with pytest.raises(subprocess.TimeoutExpired):
            terminal.process.wait(1)
        assert terminal.lines == []


def test_ctrl_c_stops_providers_and_restores_terminal(slow_site):
    pid_path = slow_site.directory / "pid"
    with open_terminal(*GLUEMAN, "render", "-o", "out.xml", cwd=slow_site.directory) as terminal:
        terminal.wait_for("Running providers")
        provider_pid = int(wait_until(lambda: pid_path.exists() and pid_path.read_text()))
        terminal.type(CTRL_C)
        assert terminal.finish() == -signal.SIGINT
        assert b"Traceback" not in terminal.raw
        assert not terminal.screen.cursor.hidden
    with pytest.raises(ProcessLookupError):
        os.kill(provider_pid, 0)
    assert not list(slow_site.directory.glob("*out.xml*"))


def test_validate_prompts_when_reading_from_terminal():
    with open_terminal(*GLUEMAN, "validate", "-") as terminal:
        terminal.wait_for("press Ctrl-D to end the input")
        terminal.type(f"[UserDomain]\nID = vo\n{CTRL_D}")
        assert terminal.finish() == 0
        assert terminal.lines[-1].startswith("1 entity")


def test_render_to_pipe_imports_no_terminal_library():
    import_log = run_command(sys.executable, "-X", "importtime", "-m", "glueman", "render", EXAMPLE).stderr.split()
    assert "glueman.cli.progress" in import_log
    assert "rich" not in import_log
    assert "click.shell_completion" not in import_log


def run_with_broken_stdout(arguments, **options):
    """Return the exit status and standard error, without the prefix that click's own --help output does not get."""
    result = subprocess.run([*GLUEMAN, *arguments], stderr=subprocess.PIPE, text=True, timeout=60, **options)
    return result.returncode, result.stderr.replace("cannot write the output: ", "")


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param(["--help"], id="help"),
        pytest.param(["render", "--help"], id="render-help"),
        pytest.param(["explain"], id="explain"),
        pytest.param(["render", EXAMPLE], id="render"),
        pytest.param(["validate", EXAMPLE], id="validate"),
        pytest.param(["query", "Share", "--from", EXAMPLE], id="query"),
    ],
)
def test_command_fails_without_traceback_if_stdout_is_unwritable(arguments):
    with Path("/dev/full").open("wb") as full_device:
        status, stderr = run_with_broken_stdout(arguments, stdout=full_device)
    assert status == 2
    assert stderr == "glueman: No space left on device\n"

    status, stderr = run_with_broken_stdout(arguments, preexec_fn=lambda: os.close(1))
    assert status == 2
    assert stderr == "glueman: Bad file descriptor\n"

    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    status, stderr = run_with_broken_stdout(arguments, stdout=write_descriptor)
    os.close(write_descriptor)
    assert status == -signal.SIGPIPE
    assert stderr == ""


def test_render_preserves_output_file_if_write_fails(site):
    site.write("out.xml", "old")
    size_limit_wrapper = ["sh", "-c", 'ulimit -f 1; exec "$@"', "sh"]
    command = [*size_limit_wrapper, *GLUEMAN, "render", EXAMPLE, "-o", "out.xml"]
    result = run_command(*command, cwd=site.directory, status=2)
    assert result.stderr == "glueman: cannot write out.xml: File too large\n"
    assert [path.read_text() for path in site.directory.iterdir()] == ["old"]


def test_commands_tolerate_closed_stdin_and_stderr():
    assert "0 entities" in run_glueman("validate", "-", preexec_fn=lambda: os.close(0), status=2).stdout
    result = run_glueman("render", "-", input=INI_WITH_ERROR_AND_WARNING, preexec_fn=lambda: os.close(2), status=1)
    assert "urn:ce/share" in result.stdout


@pytest.fixture
def grid_site(site):
    """A site with one provider of 100 files, of which every fourth is unreadable."""
    for number in range(100):
        site.write(f"sites/{number:02}.ini", "junk" if number % 4 == 0 else f"[UserDomain]\nID = vo{number}\n")
    site.configure("[providers.grid]\nfile = 'sites/*.ini'")
    return site


def test_check_summarizes_provider_with_many_sources(grid_site):
    output = grid_site.run("check", status=1).stdout
    summary_row, *failed_rows, last_line = (" ".join(line.split()) for line in output.splitlines())
    assert summary_row.startswith("grid FAILED")
    assert summary_row.endswith("100 sources: 75 ok, 25 unreadable")
    expected_rows = [[f"sites/{number:02}.ini", "FAILED"] for number in range(0, 80, 4)]
    assert [row.split()[:2] for row in failed_rows] == expected_rows
    assert last_line == "and 5 more with problems; --all lists every source"
    assert grid_site.run("check", "--all", status=1).stdout.count("\n") == 100


def test_status_summarizes_provider_with_many_sources(grid_site):
    with grid_site.serve():
        terminal = run_on_terminal("status", cwd=grid_site.directory, status=1, columns=200)
        assert grid_site.run("status", "--all", status=1).stderr.count("\n") == 25
    assert terminal.get_colour("failed") == "red"
    assert "Sources" in terminal.lines[0]
    assert " 75 ok, 25 failed " in terminal.lines[1]
    assert terminal.lines[22:] == ["  and 5 more of grid; --all lists every problem"]
