"""The public view of a source that changes, which reuses the redaction of its previous output."""

from itertools import permutations

import pytest

import glueman
from glueman.snapshot.identity import ANONYMOUS
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.views import get_view
from tests.snapshot.test_views import find_reachable_secrets
from tests.support.data import ENDPOINT, PRIVATE, SERVICE, SHARE, make_snapshot, make_update, parse_source

OUTPUTS = {
    "public": SERVICE + SHARE + ENDPOINT,
    "shorter": SERVICE + SHARE,
    "appended job": SERVICE + SHARE + ENDPOINT + PRIVATE,
    "leading job": PRIVATE + SERVICE + SHARE,
    "link to job": SERVICE + SHARE + "ActivityID = urn:secret-job\n",
    "member": SERVICE + "[UserDomain]\nID = urn:vo\nMember = /CN=secret-member\n" + SHARE,
}


@pytest.mark.parametrize("is_intermediate_viewed", [True, False])
def test_public_view_hides_private_data_after_any_series_of_outputs(is_intermediate_viewed):
    for names in permutations(OUTPUTS, 3):
        snapshot = Snapshot()
        data = parse_source("")
        for index, name in enumerate(names):
            data = parse_source(OUTPUTS[name]).reuse_fragments(data)
            snapshot = make_update(snapshot, [data]).after
            if index == 1 and not is_intermediate_viewed:
                continue
            view = get_view(snapshot, ANONYMOUS)
            expected_view = get_view(make_snapshot(OUTPUTS[name]), ANONYMOUS)
            assert find_reachable_secrets(view) == set(), names
            assert glueman.render(view, "ini") == glueman.render(expected_view, "ini"), names
