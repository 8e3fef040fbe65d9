"""SQL scripts, run by each database's own client and verified with plain SQL queries."""

import json
from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal

import sqlalchemy as sa

import glueman
from glueman.model.classes import CLASSES
from tests.support.data import SERVICE, SHARE, build_full_site, make_snapshot
from tests.support.databases import run_sqlite
from tests.support.system import EXAMPLE, require_shared, run_glueman

SPECIAL_STRINGS = ["'); DROP TABLE Share; --", "a\\", "\\'", "%s :x %%", "a\r\n.quit\n\\q\n;", " 😀Ł ", "x" * 70_000]
CANONICAL_NAMES = {name.lower(): name for cls in CLASSES.values() for name in (cls.name, *cls.fields, "Extension")}


def normalize_value(value):
    """Convert a `value` from a database driver to the type that the model uses."""
    if isinstance(value, datetime):
        utc_time = value.astimezone(UTC) if value.tzinfo else value
        return utc_time.strftime("%Y-%m-%dT%H:%M:%SZ")
    if isinstance(value, Decimal | bytes):
        return int(value)
    return value


def iter_table_rows(database):
    """Yield the name of the table and the row, as a dict, for all rows in key order. All names are in lower case."""
    with sa.create_engine(database.url, poolclass=sa.NullPool).connect() as connection:
        for table_name in sa.inspect(connection).get_table_names():
            key_columns = "1, 2" if "_" in table_name else "1"
            for row in connection.exec_driver_sql(f"SELECT * FROM {table_name} ORDER BY {key_columns}").mappings():
                yield table_name.lower(), {name.lower(): normalize_value(value) for name, value in row.items()}


def parse_list_row(table_suffix, row):
    """Return the field name and the value that `row` of the table CLASS_`table_suffix` stores."""
    if "targetid" in row:
        return CANONICAL_NAMES[f"{table_suffix}id"], row["targetid"]
    if "key" in row:
        return CANONICAL_NAMES[table_suffix], (row["key"], row["value"], row["localid"])
    return CANONICAL_NAMES[table_suffix], row["value"]


def read_entities(database):
    """Reconstruct the values of each entity from the table and column names, independently of the product's mapping."""
    values_by_key = defaultdict(dict)
    class_names = {}
    for table_name, row in iter_table_rows(database):
        table_prefix, _, table_suffix = table_name.partition("_")
        key = (CLASSES[CANONICAL_NAMES[table_prefix]].top, row["id"])
        values = values_by_key[key]
        if table_suffix:
            name, value = parse_list_row(table_suffix, row)
            values[name] = (*values.get(name, ()), value)
        else:
            if "class" in row:
                class_names[key] = row.pop("class")
            values |= {CANONICAL_NAMES[name]: (value,) for name, value in row.items() if value is not None}
    return {
        (class_name, entity_id): values_by_key[top_class, entity_id]
        for (top_class, entity_id), class_name in class_names.items()
    }


def load_snapshot(database, snapshot):
    """Run the script for `snapshot` in `database`, and return the losses."""
    losses = []
    database.load(glueman.render(snapshot, "sql", dialect=database.dialect, losses=losses))
    return losses


def test_script_stores_all_values_and_replaces_previous_rows(database):
    tags = "".join(f"Tag = {json.dumps(text)}\n" for text in [*SPECIAL_STRINGS, "same", "same"])
    extreme_share = f"{SHARE}{tags}MaxWallTime = {2**64 - 1}\n"
    similar_ids = ("urn:a", "urn:A", "urn:á", "urn:o'\\")
    locations = "".join(f"[Location]\nID = {location_id}\n" for location_id in similar_ids)
    snapshots = [
        make_snapshot(build_full_site(), extreme_share + locations),
        glueman.load(require_shared("samples/glue2-ldif/arc-6.17-generated.ldif")),
        make_snapshot(SERVICE),
        make_snapshot(SERVICE),
    ]
    for snapshot in snapshots:
        losses = load_snapshot(database, snapshot)
        assert read_entities(database) == {(entity.cls.name, entity.id): entity.values for entity in snapshot}
        assert losses == []


def test_script_loads_into_existing_schema_and_is_atomic(database):
    database.load(run_glueman("schema", "-f", "sql", "--dialect", database.dialect).stdout)
    database.load(run_glueman("render", EXAMPLE, "-f", "sql", "--dialect", database.dialect).stdout)
    query = """
        SELECT Name, FreeSlots FROM ComputingShare JOIN Share USING (ID)
        JOIN MappingPolicy_Share ON TargetID = Share.ID JOIN Policy_Rule ON Policy_Rule.ID = MappingPolicy_Share.ID
        WHERE Value = 'vo:atlas' AND MaxWallTime > 86400"""
    assert database.fetch_rows(query) == [("long", 120)]

    script = glueman.render(make_snapshot(SERVICE), "sql", dialect=database.dialect)
    invalid_insert = "INSERT INTO Share_OtherInfo VALUES ('no such share', 0, 'x');"
    database.load(script.replace("COMMIT;", f"{invalid_insert}\nCOMMIT;"), None)
    assert database.fetch_rows(query) == [("long", 120)], "a script that fails must change nothing"


def test_script_omits_entity_whose_id_is_too_long_to_index(database):
    snapshot = make_snapshot(SERVICE + f"[Location]\nID = {'😀' * 761}\nDomainID = SITE")
    losses = load_snapshot(database, snapshot)
    ((row_count,),) = database.fetch_rows("SELECT COUNT(*) FROM Location")
    if database.dialect == "sqlite":  # SQLite has no limit.
        assert row_count == 1
        assert len(losses) == 0
    else:
        assert row_count == 0
        assert len(losses) == 2


def test_script_preserves_rows_of_unrelated_table_with_same_name(tmp_path):
    with run_sqlite(tmp_path) as create_database:
        database = create_database()
    database.load("CREATE TABLE Contact (ID TEXT, Phone TEXT); INSERT INTO Contact VALUES ('a', 'b');")
    # Without -bail, the client continues after an error.
    client_command = tuple(argument for argument in database.client if argument != "-bail")
    database._replace(client=client_command).load(glueman.render(glueman.load(EXAMPLE), "sql"), status=1)
    assert database.fetch_rows("SELECT * FROM Contact") == [("a", "b")]
