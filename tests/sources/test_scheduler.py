"""ProviderScheduler: refresh requests and source names across a reload."""

from contextlib import contextmanager

import pytest

from glueman.config import load_config
from glueman.sources.scheduler import ProviderScheduler
from tests.support.data import SERVICE, SHARE
from tests.support.system import wait_until

FILE_PROVIDER = "[providers.static]\nfile = 'live'\n"
COMMAND_PROVIDER = "[providers.live]\ncommand = ['cat', 'share.ini']\n"


def create_config(site, text):
    site.configure(text)
    return load_config(site.directory / "glueman.toml")


@contextmanager
def run_scheduler(config):
    scheduler = ProviderScheduler(config)
    scheduler.start()
    try:
        yield scheduler
    finally:
        scheduler.stop()


def list_source_names(scheduler):
    data = scheduler.collect_data(is_first_snapshot=True)
    return data and [source.source for sources in data.sources_by_provider for source in sources]


def test_request_refresh_finishes_if_provider_has_stopped(site):
    site.write("share.ini", SHARE)
    with run_scheduler(create_config(site, COMMAND_PROVIDER)) as scheduler:
        # A reload stops the old workers before it replaces them, and requests keep arriving meanwhile.
        scheduler.stop()
        request = scheduler.request_refresh("live")
        wait_until(lambda: request in scheduler.take_finished_requests())


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_names"),
    [
        (FILE_PROVIDER, FILE_PROVIDER + COMMAND_PROVIDER, ["./live", "live"]),
        (FILE_PROVIDER + COMMAND_PROVIDER, FILE_PROVIDER, ["live"]),
    ],
    ids=["added", "removed"],
)
def test_reload_keeps_file_distinct_from_provider_with_same_name(site, old_text, new_text, expected_names):
    site.write("live", SERVICE)
    site.write("share.ini", SHARE)
    with run_scheduler(create_config(site, old_text)) as scheduler:
        wait_until(lambda: list_source_names(scheduler))
        with scheduler.prepare_reload(create_config(site, new_text)) as commit:
            commit()
        wait_until(lambda: list_source_names(scheduler) == expected_names)
