"""The log of recent changes."""

from glueman.serve.console.change_log import MAX_CHANGES_PER_KIND, MAX_REFRESHES, AttributeChange
from tests.console.data import build_state
from tests.support.data import PRIVATE, SERVICE, SHARE


def test_public_change_log_omits_refresh_that_changed_only_jobs_and_members():
    state = build_state(SERVICE + SHARE, SERVICE + SHARE + "[UserDomain]\nID = urn:vo\n", SERVICE + SHARE + PRIVATE)
    assert [refresh.counts for refresh in state.full_change_log.recent] == [{"added": 1, "changed": 1}, {"added": 1}]
    (public_refresh,) = state.public_change_log.recent
    assert public_refresh.number == 1
    assert public_refresh.counts == {"added": 1}


def test_change_log_is_bounded_and_retains_removal_despite_frequent_changes():
    domains = "".join(f"[UserDomain]\nID = urn:{number}\n" for number in range(500))
    domain_with_long_id = f"[UserDomain]\nID = {'a' * 100_000}\n"
    later_outputs = (f"{SERVICE}Name = {number}\n" for number in range(MAX_REFRESHES + 5))
    change_log = build_state(SERVICE + domains + domain_with_long_id, *later_outputs).public_change_log

    (removal,) = change_log.additions_and_removals
    assert len(change_log.recent) == MAX_REFRESHES
    assert removal not in change_log.recent
    assert change_log.find_refresh(1) == removal
    assert removal.counts["removed"] == 501
    assert len(removal.changes) <= MAX_CHANGES_PER_KIND + 1
    assert len(repr(removal)) < 10_000


def test_change_log_shows_change_hidden_by_rounding_and_ignores_creation_time():
    state = build_state(
        f"{SHARE}MaxMainMemory = 16000\nCreationTime = 2027-01-01T00:00:00Z",
        f"{SHARE}MaxMainMemory = 16001\nCreationTime = 2027-01-02T00:00:00Z",
        f"{SHARE}MaxMainMemory = 16001\nCreationTime = 2027-01-03T00:00:00Z",
    )
    (refresh,) = state.public_change_log.recent
    assert refresh.changes[0].attributes == (AttributeChange("MaxMainMemory", "16000 MB", "16001 MB"),)
