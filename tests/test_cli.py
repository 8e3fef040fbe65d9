"""The commands that need no server: their output, exit statuses and error messages."""

import json
import os
import stat
import subprocess
import sys

import pytest
from click.testing import CliRunner

from glueman.cli import main
from glueman.cli.explain import explain
from glueman.model.classes import CLASSES
from glueman.model.findings import get_finding_codes
from tests.support.data import ENDPOINT, PRIVATE, SERVICE, SHARE, build_full_site, get_codes, make_snapshot
from tests.support.system import EXAMPLE, GLUEMAN, run_command, run_glueman

INI_WITH_BAD_VALUE = SERVICE + SHARE + "MaxWallTime = 48h\n"


def test_render_writes_data_to_stdout_and_findings_to_stderr():
    result = run_glueman("render", "-", "-f", "json", input=INI_WITH_BAD_VALUE, status=1)
    assert json.loads(result.stdout)["ComputingShare"][0]["ID"] == "urn:ce/share"
    assert result.stderr.startswith("<stdin>:15: error[bad-value]")


def test_render_writes_utf8_in_any_locale():
    ascii_environment = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    assert "Genève" in run_glueman("render", EXAMPLE, env=ascii_environment).stdout


def test_render_output_and_stored_state_do_not_depend_on_hash_seed(site):
    site.write("full.ini", build_full_site())
    site.write_script("p.sh", "echo >> runs; cat full.ini")
    site.configure("[providers.p]\ncommand = ['./p.sh']\nttl = 3600")
    script = site.write(
        "render_all.py",
        """
        import glueman
        from glueman.formats.registry import BUILT_IN

        snapshot = glueman.load(config="glueman.toml")
        for format_name in BUILT_IN:
            print(glueman.render(snapshot, format_name))
        print(glueman.validate(snapshot, "egi"))
        """,
    )
    first_output, second_output = (
        run_command(sys.executable, script, cwd=site.directory, env=os.environ | {"PYTHONHASHSEED": seed}).stdout
        for seed in "12"
    )
    assert first_output == second_output
    assert (site.directory / "runs").read_text() == "\n"


def test_render_merges_data_files_of_directory_in_name_order(site):
    site.write("data/1.ini", SERVICE + SHARE + "Name = first")
    site.write("data/nested/2.json", '{"Share": [{"ID": "urn:ce/share", "Name": "second"}]}')
    site.write("data/README", "not data")
    assert "Name = second" in site.run("render", "data", "-f", "ini").stdout


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["render", "missing.ini"], "missing.ini: error[source-failed] cannot read the file: No such file"),
        (["render", "garbage.txt"], "garbage.txt:1: error[unreadable]"),
        (["render"], "glueman.toml does not exist"),
        (["render", EXAMPLE, "-f", "ldiff"], "did you mean ldif?"),
        (["render", EXAMPLE, "-o", "no/such/directory"], "cannot write no/such/directory"),
        (["render", EXAMPLE, "--site", "a\x01"], "site: remove the control character"),
        (["render", "a" * 300], "name too long"),
        (["schema", "-f", "ini"], "has no schema"),
        (["explain", "MaxWalTime"], "did you mean MaxWallTime?"),
        (["rendr", EXAMPLE], "unknown command rendr; did you mean render?"),
        (["query", "Share", "-f", "tabel"], "did you mean table?"),
        (["schema", "-f", "jsonshema"], "did you mean jsonschema?"),
        (["validate", "etc/glueman.toml"], "not data; use -c etc/glueman.toml"),
        (["status", "--url", "127.0.0.1:5988"], "must start with http://"),
        (["diff", EXAMPLE, "missing.ini"], "No such file"),
    ],
)
def test_command_reports_usage_error_in_one_line_with_status_2(site, arguments, expected_message):
    site.write("garbage.txt", "hello")
    result = site.run(*arguments, status=2)
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    assert expected_message in result.stderr


def test_query_and_check_print_hint_for_file_argument():
    assert f"--from {EXAMPLE}" in run_glueman("query", "Share", EXAMPLE, status=2).stderr
    assert f"glueman validate {EXAMPLE}" in run_glueman("check", EXAMPLE, status=2).stderr


def test_help_command_equals_help_option_and_truncates_no_summary():
    assert run_glueman("help", "render").stdout == run_glueman("render", "--help").stdout
    command_list = run_glueman("help").stdout.partition("Commands:")[2]
    assert "validate" in command_list
    assert "..." not in command_list


def test_render_replaces_output_file_atomically_and_preserves_mode_and_symlink(site):
    target_path = site.write("real.xml", "old")
    target_path.chmod(0o640)
    (site.directory / "out.xml").symlink_to("real.xml")
    with target_path.open() as old_file:
        site.run("render", EXAMPLE, "-o", "out.xml")
        assert old_file.read() == "old"
    assert target_path.read_text(encoding="utf-8") == run_glueman("render", EXAMPLE).stdout
    assert stat.S_IMODE(target_path.stat().st_mode) == 0o640
    assert sorted(path.name for path in site.directory.iterdir()) == ["out.xml", "real.xml"]


def test_render_preserves_output_file_if_failed_source_has_no_stored_output(site):
    site.write("static.ini", SERVICE)
    site.write_script("p.sh", f"test -e succeed && printf '{SHARE}'")
    site.configure("[providers.static]\nfile = 'static.ini'\n[providers.p]\ncommand = ['./p.sh']\nttl = 0")
    output_path = site.write("out.xml", "old")
    assert "is left unchanged" in site.run("render", "-o", output_path, status=1).stderr
    assert output_path.read_text() == "old"
    assert "urn:ce" in site.run("render", status=1).stdout

    # After one successful run, the source has stored output to fall back on.
    success_flag = site.write("succeed", "")
    site.run("render")
    success_flag.unlink()
    site.run("render", "-o", output_path, status=1)
    assert "urn:ce/share" in output_path.read_text()


def test_render_includes_activities_of_configured_sources_only_on_request(site):
    site.write("site.ini", SERVICE + SHARE + ENDPOINT + PRIVATE)
    site.configure("[providers.p]\nfile = 'site.ini'")
    assert "secret" not in site.run("render").stdout
    assert "secret-job" in site.run("render", "--activities").stdout
    assert "secret-job" in site.run("render", "site.ini").stdout
    site.configure("public_activities = true\n[providers.p]\nfile = 'site.ini'")
    assert "secret-member" in site.run("render").stdout


def test_render_prints_no_traceback_for_closed_pipe(site):
    path = site.write("large.ini", "".join(f"[UserDomain]\nID = {number}\n" for number in range(20_000)))
    with subprocess.Popen([*GLUEMAN, "render", path], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_validate_prints_findings_as_json():
    (finding,) = json.loads(run_glueman("validate", "-", "-f", "json", input=INI_WITH_BAD_VALUE, status=1).stdout)
    expected_fields = {
        "severity": "error",
        "code": "bad-value",
        "source": "<stdin>",
        "line": 15,
        "id": "urn:ce/share",
        "attribute": "MaxWallTime",
    }
    assert finding.items() > expected_fields.items()
    assert "172800" in finding["message"]


@pytest.mark.parametrize(
    ("document", "expected_status", "expected_state"),
    [
        (SERVICE, 0, "OK"),
        (SERVICE + SHARE + "ResourceID = a|b", 1, "WARNING"),
        (INI_WITH_BAD_VALUE, 2, "CRITICAL"),
        ("a|b", 3, "UNKNOWN"),
    ],
    ids=["ok", "warning", "critical", "unknown"],
)
def test_validate_behaves_as_nagios_plugin(document, expected_status, expected_state):
    output = run_glueman("validate", "-", "-f", "nagios", input=document, status=expected_status).stdout
    assert output.startswith(f"GLUE {expected_state} - ")
    # The only "|" introduces the performance data, which UNKNOWN lacks.
    assert output.count("|") == (0 if expected_state == "UNKNOWN" else 1)


def test_validate_groups_repeats_and_continues_after_unreadable_input(site):
    site.write("a.ini", SERVICE + SHARE + "".join(f"ResourceID = r{number}\n" for number in range(66)))
    lines = site.run("validate", "missing.ini", "a.ini", status=2).stdout.splitlines()
    assert lines[4:] == ["  and 63 more like this", "3 entities, 1 error, 66 warnings, 0 info"]
    assert site.run("validate", "a.ini", "--all").stdout.count("dangling-link") == 66


def test_check_reports_every_run_and_merges_output_with_other_sources(site):
    site.write("static.ini", SERVICE + SHARE)
    site.write_script("working.sh", "printf '[ComputingShare]\nID = urn:ce/share\nFreeSlots = 1'")
    site.write_script("failing.sh", "printf 'no \\033[2Jdaemon' >&2; exit 4")
    site.configure(
        "[providers.static]\nfile = 'static.ini'\n"
        "[providers.working]\ncommand = ['./working.sh']\n"
        "[providers.failing]\ncommand = ['./failing.sh']"
    )
    result = site.run("check", status=1)
    _, working_row, failing_row, stderr_line = (" ".join(line.split()) for line in result.stdout.splitlines())
    assert working_row.startswith("working ok ")
    assert working_row.endswith(" s exit 0 1 entity: 1 ComputingShare")
    assert failing_row.partition(" s ")[2] == "exit 4 source-failed"
    assert stderr_line == "stderr: no \\x1b[2Jdaemon"
    assert "error[source-failed]" in result.stderr
    assert site.run("check", "working").stderr == ""
    assert "did you mean working?" in site.run("check", "workng", status=2).stderr


def test_diff_compares_entities_across_formats(site):
    site.run("render", EXAMPLE, "-f", "ldif", "-o", "old.ldif")
    assert site.run("diff", EXAMPLE, "old.ldif").stdout == ""

    new_text = (
        EXAMPLE.read_text(encoding="utf-8")
        .replace("= 120", "= 119")
        .replace("Tag = gpu\nTag = eu", "Tag = eu\nTag = gpu")
        .replace("example.org/contact", "example.org/help")
    )
    site.write("new.ini", new_text)
    assert site.run("diff", "old.ldif", "new.ini", status=1).stdout.splitlines() == [
        "- Contact urn:glue2:example.org/contact",
        "+ Contact urn:glue2:example.org/help",
        "~ ComputingShare urn:glue2:ce.example.org/share/long",
        "    - FreeSlots = 120",
        "    + FreeSlots = 119",
    ]
    result = site.run("diff", "old.ldif", "new.ini", "--ignore", "freeslots", "-f", "json", status=1)
    assert [difference["change"] for difference in json.loads(result.stdout)] == ["removed", "added"]


def run_explain(name):
    result = CliRunner().invoke(explain, [name])
    assert result.exit_code == 0, result.exception
    assert result.output
    return result.output


def test_explain_prints_valid_sample_section_for_every_class_and_field():
    for cls in CLASSES.values():
        qualified_field_names = [f"{cls.name}.{field_name}" for field_name in cls.fields]
        for name in cls.name, *qualified_field_names:
            sample_section = run_explain(name).partition("output:")[2]
            assert get_codes(make_snapshot(sample_section)) == [], name


def test_explain_describes_attributes_and_finding_codes():
    explanation = run_explain("maxwalltime")
    assert "ComputingShare.MaxWallTime" in explanation
    assert "UInt64" in explanation
    assert "Unit: seconds" in explanation
    assert "production, draining, queueing, closed" in run_explain("StorageShare.ServingState")
    for code in get_finding_codes():
        assert run_explain(code).startswith(f"{code} (")


def test_render_reads_and_writes_format_from_entry_point(site):
    site.write("plugin-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: plugin\nVersion: 1\n")
    site.write("plugin-1.dist-info/entry_points.txt", "[glueman.formats]\nplaces = plugin:PLACES\n")
    site.write(
        "plugin.py",
        """
        from glueman.formats.base import Format
        from glueman.model.classes import CLASSES

        def render(snapshot, options, report):
            return (f"{entity.id} {entity['Place']}\\n" for entity in snapshot.list_entities(CLASSES["Location"]))

        def read(data, builder):
            for number, line in enumerate(data.decode().splitlines(), 1):
                builder.add_pairs(CLASSES["Location"], zip(("ID", "Place"), line.split()), number)

        PLACES = Format("text/x-places", render, read, suffixes=(".places",))
        """,
    )
    site.write("more.places", "urn:lund Lund\n")
    environment = os.environ | {"PYTHONPATH": str(site.directory)}
    result = site.run("render", EXAMPLE, "more.places", "-f", "places", env=environment)
    assert result.stdout == "urn:glue2:example.org/location Genève\nurn:lund Lund\n"


def list_imported_modules(*arguments):
    """Run glueman with `arguments`, and return the names of the modules that it imports."""
    import_log = run_command(sys.executable, "-X", "importtime", "-m", "glueman", *arguments).stderr
    return {line.rpartition("|")[2].strip() for line in import_log.splitlines()}


@pytest.mark.parametrize("format_name", ["xml", "ldif", "json"])
def test_render_of_file_imports_no_unneeded_library(format_name):
    module_names = list_imported_modules("render", EXAMPLE, "-f", format_name)
    assert module_names & {"click", "jsonschema", "aiohttp", "sqlalchemy", "ldap3", "rich", "asyncio"} == {"click"}


def test_render_imports_no_other_command():
    command_modules = {f"glueman.cli.{name}" for name in main.list_commands(None)}
    assert list_imported_modules("render", EXAMPLE) & command_modules == {"glueman.cli.render"}


def test_registry_maps_every_name_to_its_command():
    for name in main.list_commands(None):
        assert main.get_command(None, name).name == name
