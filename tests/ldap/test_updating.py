"""An updated directory equals one that is built from scratch, and both equal the LDIF rendering."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

import glueman
from glueman.formats.ldif.syntax import format_ldif_line
from glueman.ldap import ber
from glueman.ldap.messages import Request
from glueman.model.errors import SourceError
from glueman.serve.ldap.directory import ChangeCounts
from glueman.serve.ldap.session import Session
from glueman.serve.ldap.updating import update_directory
from glueman.snapshot.build import build_snapshot
from glueman.snapshot.identity import ANONYMOUS, OPERATOR
from glueman.snapshot.update import SnapshotUpdate
from glueman.snapshot.views import get_update_view
from tests.support.data import ENDPOINT, SERVICE, SHARE, make_snapshot, make_update, parse_source
from tests.support.ldap import MATCH_ALL_FILTER, encode_assertion, encode_search, get_final_response
from tests.support.strategies import sites

INDEX_NAMES = ["objectClass", "GLUE2EntityName", "GLUE2LocationDomainForeignKey", "GLUE2GroupID", "GLUE2ServiceID"]
FOREIGN_LDIF = """\
dn: GLUE2GroupID={group},o=glue
objectClass: GLUE2Group
GLUE2GroupID: {group}

dn: o={organization},Mds-Vo-name=a,o=grid
objectClass: organization
"""


def dump_entries(directory):
    """Return the LDIF of each entry, sorted. Check that all are reachable from the roots."""
    entries = [*directory.get_subtree(root.key) for root in directory.list_children("")]
    assert len(entries) == len(directory.entries)
    records = []
    for entry in entries:
        pairs = [("dn", entry.node.dn), *entry.list_user_attributes(directory.snapshot)]
        records.append("".join(format_ldif_line(name, value) for name, value in pairs).strip())
    return sorted(records)


def get_keys(entries):
    return {entry.key for entry in entries}


def dump_indexes(directory):
    contents = {}
    for name in INDEX_NAMES:
        index = directory.get_index(name)
        keys_by_value = {value: get_keys(entries) for value, entries in index.by_value.items()}
        contents[name] = (get_keys(index.entries), keys_by_value)
    return contents


def apply_snapshot(directory, snapshot, now=0):
    return update_directory(directory, SnapshotUpdate.from_snapshot(snapshot), "site", now)


@st.composite
def source_texts(draw):
    ini = draw(sites)
    kind = draw(st.sampled_from(["ini", "ini", "ldif", "foreign", "empty"]))
    if kind == "ldif":
        with suppress(SourceError):
            return glueman.render(make_snapshot(ini), "ldif", level="top")
    if kind == "foreign":
        group = draw(st.sampled_from(["resource", "grid"]))
        return FOREIGN_LDIF.format(group=group, organization=draw(st.sampled_from("aAb")))
    return "" if kind == "empty" else ini


@settings(max_examples=100)
@given(
    steps=st.lists(st.tuples(st.sampled_from("xyz"), source_texts()), max_size=6),
    site_id=st.sampled_from([None, "a"]),
    is_public=st.booleans(),
)
def test_update_directory_equals_full_rebuild(steps, site_id, is_public):
    data_by_source = {}
    snapshot = None
    previous = None
    for source, text in steps:
        with suppress(SourceError):
            data_by_source[source] = parse_source(text, source)
        update = make_update(snapshot, data_by_source.values(), site_id)
        snapshot = update.after
        visible_update = get_update_view(update, ANONYMOUS if is_public else OPERATOR)
        previous_entries = previous and dump_entries(previous)

        updated = update_directory(previous, visible_update, "site", 0)
        rebuilt = apply_snapshot(None, visible_update.after)

        rendered_entries = sorted(glueman.render(visible_update.after, "ldif").strip().split("\n\n"))
        assert dump_entries(updated) == rendered_entries
        assert dump_entries(rebuilt) == rendered_entries
        assert dump_indexes(updated) == dump_indexes(rebuilt)
        if previous:
            assert dump_entries(previous) == previous_entries
        previous = updated


def test_update_directory_moves_location_when_withheld_service_drops_link_to_another():
    unchanged_source = parse_source("[Location]\nID = urn:l1\nServiceID = urn:se\n", "a")
    location = "[Location]\nID = urn:l2\nServiceID = urn:se\n"
    withheld_service = "[Service]\nID = urn:se\nLocationID = urn:l2\n"
    before = build_snapshot([unchanged_source, parse_source(location + withheld_service, "b")])
    update = make_update(before, [unchanged_source, parse_source(location, "b")])

    directory = update_directory(apply_snapshot(None, before), update, "site", 0)

    assert dump_entries(directory) == dump_entries(apply_snapshot(None, update.after))


def test_has_subordinates_of_unchanged_entry_follows_its_children():
    dn = "GLUE2ServiceID=urn:ce,GLUE2GroupID=resource,GLUE2DomainID=SITE,o=glue"
    directory = None
    session = Session(lambda _: directory)

    def run_search(encoded_filter):
        ((tag, content),) = ber.decode_elements(encode_search(dn, encoded_filter, scope=0, attributes=["+"]))
        return get_final_response(session.handle_request(Request(1, tag, content, b"")))

    for text, expected in (SERVICE, "FALSE"), (SERVICE + SHARE, "TRUE"), (SERVICE, "FALSE"):
        directory = apply_snapshot(directory, make_snapshot(text))
        assert expected.encode() in run_search(MATCH_ALL_FILTER)
        assert run_search(encode_assertion("hasSubordinates", expected)) == run_search(MATCH_ALL_FILTER)


def test_update_directory_sets_timestamp_of_changed_entries_only():
    first = apply_snapshot(None, make_snapshot(SERVICE + ENDPOINT + SHARE + "FreeSlots = 1"))
    second = apply_snapshot(first, make_snapshot(SERVICE + ENDPOINT + SHARE + "FreeSlots = 2"), now=60)

    timestamps_by_rdn = {
        entry.key.partition(",")[0]: (entry.create_timestamp, entry.modify_timestamp)
        for entry in second.entries.values()
        if entry.modify_timestamp != entry.create_timestamp
    }
    assert timestamps_by_rdn == {"GLUE2ShareID=urn:ce/share": ("19700101000000Z", "19700101000100Z")}
    assert second.change_counts == ChangeCounts(added=0, modified=1, deleted=0)
