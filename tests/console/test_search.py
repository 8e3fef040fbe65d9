"""The search index, and the lazy listing that reads it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glueman.serve.console.listing import LazyListing, find_all_matches
from glueman.serve.console.search_index import SearchIndex
from glueman.snapshot.identity import ANONYMOUS
from glueman.snapshot.query import CompiledQuery, Query
from glueman.snapshot.views import get_view
from tests.console.data import build_state
from tests.support.data import PRIVATE, SERVICE, SHARE, build_full_site

CONDITIONS = (
    "FreeSlots>=400",
    "FreeSlots<5000",
    "FreeSlots!=7",
    "Name=*atlas",
    "Name=*",
    "Name>m",
    "Tag=*a",
    "ID=*CE1*",
    "ID=*ce1*",
    "ID=*",
    "ID>urn:glue2:s",
    "ID=urn:ce/share",
    "ServingState=production",
    "ServiceID=urn:ce",
    "MappingPolicy.Rule=vo:atlas",
    "Extension.Colour=*",
    "ActivityID=*",
)
SORT_PATHS = (
    "ID",
    "Name",
    "FreeSlots",
    "Tag",
    "ServingState",
    "ServiceID",
    "Service.Name",
    "Service.RunningJobs",
    "MappingPolicy.Rule",
    "Service.AdminDomain.ID",
    "Activity.Owner",
)


@pytest.fixture(scope="module")
def state(site_texts):
    return build_state("".join(site_texts) + build_full_site() + SERVICE + SHARE + "FreeSlots = 999999999\n" + PRIVATE)


@given(updates=st.lists(st.dictionaries(st.integers(0, 20), st.booleans()), max_size=6))
def test_search_index_stays_sorted_after_splits_and_removals(updates):
    """Each update adds or removes groups of 40 IDs."""
    index = SearchIndex()
    expected_ids = set()
    for update in updates:
        changes = {}
        for group, is_present in update.items():
            ids = [f"{group}/{number}" for number in range(40)]
            if is_present:
                changes |= {entity_id: entity_id for entity_id in ids}
                expected_ids.update(ids)
            else:
                changes |= dict.fromkeys(ids)
                expected_ids.difference_update(ids)
        index = index.apply_changes(changes)

    assert list(index.iter_ids()) == sorted(expected_ids)
    assert list(index.iter_ids_reversed()) == sorted(expected_ids, reverse=True)
    expected_matches = sorted(entity_id for entity_id in expected_ids if "1/" in entity_id and "3" in entity_id)
    assert list(index.iter_ids(["1/", "3"])) == expected_matches


@settings(max_examples=500)
@given(
    class_name=st.sampled_from(["Entity", "Share", "ComputingShare"]),
    conditions=st.lists(st.sampled_from(CONDITIONS), max_size=2),
    sort_paths=st.lists(st.sampled_from(SORT_PATHS), max_size=2),
    sort_sign=st.sampled_from(["", "-"]),
    words=st.sampled_from([(), ("site1",), ("long", "ce2"), ("nowhere",), ("secret",)]),
    is_public=st.booleans(),
)
def test_lazy_listing_matches_full_query(state, class_name, conditions, sort_paths, sort_sign, words, is_public):
    snapshot = get_view(state.snapshot, ANONYMOUS) if is_public else state.snapshot
    query = CompiledQuery(Query(class_name, tuple(conditions), sort=tuple(sort_sign + path for path in sort_paths)))
    assert list(LazyListing(query, snapshot, state.search_indexes, words)) == find_all_matches(query, snapshot, words)


@pytest.mark.parametrize("sort_path", ["Type", "Value", "-Value", "State", "-Capability", "TotalSize"])
def test_lazy_listing_sorts_by_attribute_whose_type_differs_by_class(state, sort_path):
    query = CompiledQuery(Query(sort=(sort_path,)))
    listing = LazyListing(query, state.snapshot, state.search_indexes, ())
    assert list(listing) == find_all_matches(query, state.snapshot, ())
