"""An incremental sync run handles only what has changed, and leaves the target as a full run would."""

from contextlib import suppress

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

import glueman
from glueman.model.errors import SourceError
from tests.publish.support import SHARE_DN, SITE, STORAGE, PublisherHarness, list_problem_codes, list_problems
from tests.support.data import PRIVATE, SHARE, make_snapshot, make_update, parse_source
from tests.support.strategies import sites

FI_LIGATURE = "\N{LATIN SMALL LIGATURE FI}"
"""An LDAP server considers this equal to "fi" in a DN."""


def iter_updates(*steps):
    """Yield an update for each of `steps`, which maps the names of sources to their new texts."""
    data_by_source = {}
    snapshot = None
    for step in steps:
        for source, text in step.items():
            with suppress(SourceError):
                data_by_source[source] = parse_source(text, source)
        update = make_update(snapshot, data_by_source.values())
        snapshot = update.after
        yield update


def list_pending_changes(url, directory, update, **target_settings):
    """Return the output of a new publisher's dry run."""
    output = []
    PublisherHarness(url, directory, **target_settings)(update, dry_run_output=output.append)
    return output


def edit_values(text):
    """Change the values of all entities and extensions in the INI `text`, but none of their IDs."""
    return text.replace("\nID = ", "\nValidity = 9\nID = ").replace('Extension.K = "', 'Extension.K = "new ')


def convert_to_ldif(text):
    """Return the INI `text` as LDIF, or unchanged if it is unreadable."""
    try:
        return glueman.render(make_snapshot(text), "ldif")
    except SourceError:
        return text


def check_random_updates(url, directory, example_count):
    target_settings = {"activities": True, "allow_empty": True}
    publish = PublisherHarness(url, directory, **target_settings)
    incremental_run_count = 0

    @settings(max_examples=example_count)
    @given(sites, sites, sites, st.booleans())
    def check_updates(first, second, third, is_ldif):
        nonlocal incremental_run_count
        convert_text = convert_to_ldif if is_ldif else str
        updates = iter_updates(
            {"x": convert_text(first), "y": second},
            {"x": convert_text(edit_values(first))},
            {"y": edit_values(second)},
            {"y": third},
        )
        for update in updates:
            run = publish(update, verify=False)
            assert list_problems(run) == []
            assert list_pending_changes(url, directory, update, **target_settings) == []
            if run.is_incremental and run.counts:
                incremental_run_count += 1

    check_updates()
    assert incremental_run_count > example_count / 3


def test_incremental_run_applies_random_updates_to_slapd(slapd, tmp_path):
    check_random_updates(slapd.url, tmp_path, example_count=40)


def test_incremental_run_applies_random_updates_to_database(database, tmp_path):
    check_random_updates(database.url, tmp_path, example_count=8)


def test_incremental_run_leaves_other_altered_rows_to_full_run(database, tmp_path):
    publish = PublisherHarness(database.url, tmp_path)
    first, second = iter_updates({"ce": SITE, "se": STORAGE}, {"ce": SITE + "RunningJobs = 3\n"})
    publish(first)
    with sa.create_engine(database.url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("UPDATE Service SET Type = 'altered' WHERE ID = 'urn:se'")
    assert publish(second, verify=False).counts == {"changed": 1}
    assert publish(second).counts == {"changed": 1}
    assert list_pending_changes(database.url, tmp_path, second) == []


def test_sql_target_restores_deleted_database_on_next_change(tmp_path):
    url = f"sqlite:///{tmp_path}/glue.db"
    publish = PublisherHarness(url, tmp_path)
    first, second = iter_updates({"ce": SITE, "se": STORAGE}, {"ce": SITE + "RunningJobs = 3\n"})
    publish(first)
    (tmp_path / "glue.db").unlink()
    assert not publish(second, verify=False).is_incremental
    assert list_pending_changes(url, tmp_path, second) == []


def check_jobs_of_another_run_are_deleted(url, directory):
    first, second = iter_updates({"ce": SITE + PRIVATE, "se": STORAGE}, {"se": STORAGE + "Name = new\n"})
    publish = PublisherHarness(url, directory)
    publish(first)
    publish_with_jobs = PublisherHarness(url, directory, activities=True)
    publish_with_jobs(first)
    assert publish(second, verify=False).counts["deleted"]
    assert list_pending_changes(url, directory, second) == []


def test_ldap_target_deletes_jobs_of_another_run_on_next_change(slapd, tmp_path):
    check_jobs_of_another_run_are_deleted(slapd.url, tmp_path)


def test_sql_target_deletes_jobs_of_another_run_on_next_change(database, tmp_path):
    check_jobs_of_another_run_are_deleted(database.url, tmp_path)


def test_class_change_passes_dn_to_entity_with_equivalent_id(slapd, tmp_path):
    domains = {"a": "[AdminDomain]\nID = urn:fi\n", "b": f"[AdminDomain]\nID = urn:{FI_LIGATURE}\n"}
    first, second = iter_updates(domains, {"a": "[UserDomain]\nID = urn:fi\n"})
    publish = PublisherHarness(slapd.url, tmp_path)
    publish(first)
    publish(second, verify=False)
    assert "GLUE2UserDomain" not in slapd.dump()


def test_incremental_run_modifies_entry_outside_model(slapd, tmp_path):
    group = "dn: GLUE2GroupID=g,o=glue\nobjectClass: GLUE2Group\nGLUE2GroupID: g\n\n"
    unit = "dn: ou=unit,o=glue\nobjectClass: organizationalUnit\nou: unit\ndescription: {}\n"
    publish = PublisherHarness(slapd.url, tmp_path)
    first, second = iter_updates({"ce": SITE, "other": group + unit.format(1)}, {"other": group + unit.format(2)})
    publish(first)
    run = publish(second, verify=False)
    assert run.is_incremental
    assert run.counts == {"changed": 1}
    assert "description: 2" in slapd.read_entries()["ou=unit,o=glue"]


@pytest.mark.parametrize("source", ["ce", "other"])
def test_incremental_run_ignores_entity_whose_dn_belongs_to_another(slapd, tmp_path, source):
    published_share = SHARE.replace("urn:ce/share", "urn:ce/fi")
    omitted_share = SHARE.replace("urn:ce/share", f"urn:ce/{FI_LIGATURE}")
    texts = {"ce": SITE + published_share}
    texts[source] = texts.get(source, "") + omitted_share
    first, second = iter_updates(texts, {source: texts[source] + "RunningJobs = 3\n"})
    publish = PublisherHarness(slapd.url, tmp_path)
    publish(first)
    assert not publish(second, verify=False).counts


def test_publisher_repeats_finding_after_another_entity_changes(slapd, tmp_path):
    publish = PublisherHarness(slapd.url, tmp_path)
    first, second, third = iter_updates(
        {"ce": SITE, "se": STORAGE}, {"ce": SITE.removesuffix(SHARE)}, {"se": STORAGE + "Name = new\n"}
    )
    publish(first)
    slapd.add_group("foreign", SHARE_DN)
    assert list_problem_codes(publish(second)) == ["publish-kept"]
    assert list_problem_codes(publish(third, verify=False)) == ["publish-kept"]
