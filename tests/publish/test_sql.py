"""Publishing to SQLite, PostgreSQL and MySQL."""

import pytest
import sqlalchemy as sa

import glueman
from glueman.formats.sql.tables import get_table_mappings
from glueman.publish.base import TargetError
from tests.publish.support import SITE, STORAGE, PublisherHarness, list_problem_codes, list_problems
from tests.support.data import ENDPOINT, SERVICE, build_full_site, make_snapshot

EXTREME_VALUES = f"""
[StorageServiceCapacity]
ID = urn:{"é" * 700}
Type = online
TotalSize = {2**64 - 1}
Name = "100% :name \\\\ 'quoted' \\n 😀 "
"""


@pytest.fixture
def publish(database, tmp_path):
    return PublisherHarness(database.url, tmp_path)


def read_all_rows(database):
    """Return the set of rows of each GLUE table, by table name."""
    table_names = [mapping.table.name for mapping in get_table_mappings(database.dialect)]
    with sa.create_engine(database.url, poolclass=sa.NullPool).connect() as connection:
        return {name: set(connection.exec_driver_sql(f"SELECT * FROM {name}")) for name in table_names}


def load_rendered_script(database, snapshot):
    database.load(glueman.render(snapshot, "sql", dialect=database.dialect))


def test_sql_target_writes_rows_of_rendered_script_and_sends_only_differences(database, publish, new_database):
    snapshot = make_snapshot(build_full_site() + EXTREME_VALUES)
    publish.reconfigure(activities=True)
    publish(snapshot)
    reference = new_database()
    load_rendered_script(reference, snapshot)
    assert read_all_rows(database) == read_all_rows(reference)

    verbs = []

    def record_verb(_connection, _cursor, statement, *_):
        verbs.append(statement.split()[0])

    sa.event.listen(sa.Engine, "before_cursor_execute", record_verb)
    try:
        assert not publish(snapshot).counts
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", record_verb)
    assert "SELECT" in verbs
    assert {"INSERT", "UPDATE", "DELETE", "CREATE"}.isdisjoint(verbs)

    changed_class = "[StorageService]\nID = urn:Service/1\nType = a\nQualityLevel = testing\n"
    snapshot = make_snapshot(changed_class + SITE + "Tag = a\nTag = b\n")
    publish(snapshot)
    load_rendered_script(reference, snapshot)
    assert read_all_rows(database) == read_all_rows(reference)

    output = []
    publish(make_snapshot(changed_class + SITE + "Tag = a\nRunningJobs = 4\n"), dry_run_output=output.append)
    assert output == [
        'delete ComputingShare_Tag {"ID": "urn:ce/share", "Position": 1}\n',
        'update ComputingShare {"ID": "urn:ce/share", "RunningJobs": 4}\n',
    ]
    assert read_all_rows(database) == read_all_rows(reference)


def test_sql_target_updates_values_of_every_type(database, publish, new_database):
    def format_large_values(entity_id):
        return (
            f"[StorageServiceCapacity]\nID = {entity_id}\nType = online\nTotalSize = {2**64 - 1}\n"
            "Name = 100% 😀\nCreationTime = 2026-01-02T03:04:05Z\nOtherInfo = x\n"
            f"[Benchmark]\nID = {entity_id}\nType = a\nValue = 0.1\n"
        )

    def format_small_values(entity_id):
        return (
            f"[StorageServiceCapacity]\nID = {entity_id}\nType = online\nTotalSize = 1\nValidity = 5\nOtherInfo = y\n"
            f"[Benchmark]\nID = {entity_id}\nType = a\nValue = 1e-30\n"
        )

    # The IDs differ only in case.
    publish(make_snapshot(format_large_values("urn:a") + format_small_values("urn:A")))
    swapped = make_snapshot(format_small_values("urn:a") + format_large_values("urn:A"))
    assert publish(swapped).counts == {"changed": 6}
    reference = new_database()
    load_rendered_script(reference, swapped)
    assert read_all_rows(database) == read_all_rows(reference)


def test_sql_target_preserves_rows_of_other_writers(database, publish):
    publish(make_snapshot(SITE + "Tag = owned\n" + STORAGE))
    database.load("""
        INSERT INTO Service (ID, Class, Type, QualityLevel) VALUES ('urn:foreign', 'Service', 'foreign', 'testing');
        INSERT INTO ComputingShare_Tag VALUES ('urn:ce/share', 1, 'foreign');
    """)
    id_type = "VARCHAR(760) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin" if database.dialect == "mysql" else "TEXT"
    database.load(f"""
        CREATE TABLE notes (about {id_type}, FOREIGN KEY (about) REFERENCES Service (ID) ON DELETE CASCADE);
        INSERT INTO notes VALUES ('urn:se');
    """)
    before = read_all_rows(database)

    conflicting_service = STORAGE.replace("urn:se", "urn:foreign")
    conflicting_snapshot = make_snapshot(SITE + "Tag = owned\nTag = conflicting\n" + STORAGE + conflicting_service)
    assert list_problem_codes(publish(conflicting_snapshot)) == ["publish-foreign"] * 2
    assert list_problem_codes(publish(make_snapshot(SERVICE + ENDPOINT))) == ["publish-kept"] * 2
    assert read_all_rows(database) == before
    assert database.fetch_rows("SELECT * FROM notes") == [("urn:se",)]

    database.load("DELETE FROM notes; DELETE FROM ComputingShare_Tag WHERE Position = 1;")
    assert list_problems(publish(make_snapshot(SERVICE))) == []
    assert sorted(database.fetch_rows("SELECT ID FROM Service")) == [("urn:ce",), ("urn:foreign",)]


def test_ownership_separates_owners_and_requires_adoption_after_table_is_lost(database, publish):
    changed_site = SITE + "RunningJobs = 1\n"
    publish(make_snapshot(SITE))
    publish.reconfigure(owner="other")
    assert list_problems(publish(make_snapshot(STORAGE))) == []
    ((_, message),) = list_problems(publish(make_snapshot(STORAGE, changed_site)))
    assert message.startswith("Share urn:ce/share, of the owner default, is not updated")

    database.load("DROP TABLE glueman_published;")
    publish.reconfigure(owner="default")
    changed_snapshot = make_snapshot(changed_site)
    assert not publish(changed_snapshot).counts
    assert publish(changed_snapshot, adopt=True).counts == {"changed": 1}

    publish(make_snapshot(SERVICE))
    assert database.fetch_rows("SELECT ID FROM Share") == []
    assert sorted(database.fetch_rows("SELECT ID FROM Service")) == [("urn:ce",), ("urn:se",)]


def test_sql_target_repairs_damage_and_rolls_back_after_refused_row(database, publish):
    snapshot = make_snapshot(SITE + "Tag = a\n")
    publish(snapshot)
    before = read_all_rows(database)
    database.load("DROP TABLE ComputingShare_Tag; UPDATE Service SET Type = 'altered'; DELETE FROM AdminDomain;")
    assert publish(snapshot).counts == {"added": 2, "changed": 1}

    column = "Type(99)" if database.dialect == "mysql" else "Type"
    database.load(f"CREATE UNIQUE INDEX unique_type ON Service ({column});")
    with pytest.raises(TargetError, match="no row has changed"):
        publish(make_snapshot(SERVICE + STORAGE.replace("example.se", "example.ce")))
    assert read_all_rows(database) == before
    assert not publish(snapshot).counts


@pytest.mark.parametrize("new_database", ["mysql"], indirect=True)
def test_sql_target_uses_password_and_omits_it_from_errors(database, tmp_path, monkeypatch):
    password = "Łódź #1"
    database.load(f"SET NAMES utf8mb4; GRANT ALL ON *.* TO writer@'127.0.0.1' IDENTIFIED BY '{password}';")
    publish = PublisherHarness(database.url.replace("root@", "writer@"), tmp_path, password_env="WRITER")
    for wrong_password, message in ("", "WRITER contains no password"), ("hunter2", "Access denied"):
        monkeypatch.setenv("WRITER", wrong_password)
        with pytest.raises(TargetError, match=message) as raised:
            publish(make_snapshot(SERVICE))
        assert "hunter2" not in str(raised.value)

    monkeypatch.setenv("WRITER", password)
    assert publish(make_snapshot(SERVICE)).counts == {"added": 5}
