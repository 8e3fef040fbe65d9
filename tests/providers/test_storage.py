import json
import sys

import pytest

import glueman
from tests.providers.support import (
    get_extensions,
    get_file_system_size,
    get_usable_size,
    index_entities,
    make_valid_snapshot,
    render_srr,
    run_builtin,
)
from tests.support.system import require_system_file, run_command

# Runs the provider that its first argument names, with a statvfs that blocks on directories named "hanging".
HANGING_MOUNT_SCRIPT = """
import os, runpy, sys, time
statvfs = os.statvfs
os.statvfs = lambda path: time.sleep(600) if path.name == "hanging" else statvfs(path)
runpy.run_module("glueman.providers." + sys.argv.pop(1), run_name="__main__")
"""


# Replaces the mount table, and the sizes of each directory by name: (f_blocks, f_bfree, f_bavail) in GB.
# Every call of statvfs finds one more MB in use, as on a busy file system.
FAKE_FILE_SYSTEMS_SCRIPT = """
import itertools, json, os, runpy, sys
from pathlib import Path
from glueman.providers import _mounts, _quotas
sizes_by_name, mountinfo = json.loads(sys.argv.pop(1))
read_system_file = _mounts.read_system_file
_mounts.read_system_file = lambda path: mountinfo if path.endswith("mountinfo") else read_system_file(path)
_quotas._find_mount = lambda directory, mounts: max(
    (mount for mount in mounts.values() if directory.is_relative_to(mount.point)), key=lambda mount: mount.point
)
call_counter = itertools.count()
def statvfs(path):
    name = next(part for part in reversed(path.parts) if part in sizes_by_name)
    total, unused, free = (size * 1000 for size in sizes_by_name[name])
    written = next(call_counter)
    return os.statvfs_result((10**6, 10**6, total, unused - written, free - written, 0, 0, 0, 0, 255))
os.statvfs = statvfs
runpy.run_module("glueman.providers.storage", run_name="__main__")
"""
# The mounts as (directory, type, source), the sizes, the shares, and the expected GB used and free in the service.
FAKE_SCENARIOS = {
    "zfs datasets share the free space": (
        [("a", "zfs", "tank/a"), ("b", "zfs", "tank/b")],
        {"a": (110, 100, 100), "b": (130, 100, 100)},
        {"a": "shared", "b": "shared"},
        (40, 100),
    ),
    "zfs dataset and its child": (
        [("a", "zfs", "tank/a"), ("a/b", "zfs", "tank/a/b")],
        {"a": (110, 100, 100), "b": (130, 100, 100)},
        {"a": "shared", "a/b": "shared"},
        (40, 100),
    ),
    "zfs quotas": (
        [("tank", "zfs", "tank"), ("a", "zfs", "tank/a"), ("b", "zfs", "tank/b")],
        {"tank": (500, 500, 500), "a": (100, 90, 90), "b": (100, 90, 90)},
        {"a": "dedicated", "b": "dedicated"},
        (20, 180),
    ),
    "zfs quota of a parent": (
        [("tank", "zfs", "tank"), ("vo", "zfs", "tank/vo"), ("a", "zfs", "tank/vo/a"), ("b", "zfs", "tank/vo/b")],
        {"tank": (500, 500, 500), "vo": (80, 80, 80), "a": (90, 80, 80), "b": (90, 80, 80)},
        {"a": "shared", "b": "shared"},
        (20, 80),
    ),
    "zfs pools": (
        [("a", "zfs", "tank"), ("b", "zfs", "other")],
        {"a": (100, 90, 90), "b": (100, 90, 90)},
        {"a": "dedicated", "b": "dedicated"},
        (20, 180),
    ),
    "nfs exports of one file system": (
        [("a", "nfs4", "server:/data/a"), ("b", "nfs", "server:/data/b")],
        {"a": (100, 90, 85), "b": (100, 90, 85)},
        {"a": "shared", "b": "shared"},
        (10, 85),
    ),
    "nfs exports of one pool": (
        [("a", "nfs4", "server:/tank/a"), ("b", "nfs4", "server:/tank/b")],
        {"a": (110, 100, 100), "b": (130, 100, 100)},
        {"a": "shared", "b": "shared"},
        (40, 100),
    ),
    "nfs exports of two file systems": (
        [("a", "nfs4", "server:/a"), ("b", "nfs4", "server:/b")],
        {"a": (100, 90, 90), "b": (100, 89, 89)},
        {"a": "dedicated", "b": "dedicated"},
        (21, 179),
    ),
    "nfs servers": (
        [("a", "nfs4", "[2001:db8::1]:/data"), ("b", "nfs4", "[2001:db8::2]:/data")],
        {"a": (100, 90, 90), "b": (100, 90, 90)},
        {"a": "dedicated", "b": "dedicated"},
        (20, 180),
    ),
    "lustre quotas exceed the file system": (
        [("fs", "lustre", "192.0.2.1@tcp:/fs")],
        {"fs": (1000, 150, 150), "a": (100, 90, 90), "b": (100, 90, 90)},
        {"fs/a": "dedicated", "fs/b": "dedicated"},
        (20, 150),
    ),
    "directories in one quota": (
        [("fs", "xfs", "/dev/sdb")],
        {"fs": (1000, 900, 900), "quota": (100, 90, 90)},
        {"fs/quota/a": "shared", "fs/quota/b": "shared"},
        (10, 90),
    ),
}


@pytest.mark.parametrize("scenario", FAKE_SCENARIOS)
def test_storage_counts_each_space_once_while_usage_changes(scenario, tmp_path):
    mounts, sizes_by_name, expected_sharing, expected_sizes = FAKE_SCENARIOS[scenario]
    for directory in (*expected_sharing, *(mount[0] for mount in mounts)):
        (tmp_path / directory).mkdir(parents=True, exist_ok=True)
    mountinfo = "".join(
        f"{index} 1 0:{index} / {tmp_path / directory} rw - {file_system_type} {source} rw\n"
        for index, (directory, file_system_type, source) in enumerate(mounts)
    )
    options = [f"--shares={name}={tmp_path / name}" for name in expected_sharing]
    result = run_command(
        sys.executable, "-c", FAKE_FILE_SYSTEMS_SCRIPT, json.dumps([sizes_by_name, mountinfo]), *options
    )
    snapshot = make_valid_snapshot(result.stdout)
    sizes = render_srr(snapshot)["storagecapacity"]["online"]
    assert (round(sizes["usedsize"] / 1e9), round((sizes["totalsize"] - sizes["usedsize"]) / 1e9)) == expected_sizes
    sharing_ids = {name: share["SharingID"] for name, share in index_entities(snapshot, "StorageShare", "Name").items()}
    assert len(set(sharing_ids.values())) == 1
    assert {
        name: value if value == "dedicated" else "shared" for name, value in sharing_ids.items()
    } == expected_sharing


def test_storage_publishes_shares_with_df_sizes_and_vo_rules(site):
    site.configure(f"""
        site = "SITE"
        [providers.disks]
        builtin = "storage"
        [providers.disks.options]
        shares = {{ data = ".", memory = "{require_system_file("/dev/shm")}" }}
        vos = {{ atlas = "data", cms = ["data", "memory"], "/atlas/Role=production" = "data", ops = "*" }}
        protocols = {{ https = "1.1" }}
        endpoints = ["davs://[2001:db8::1]:2880/"]
    """)
    data_size = get_file_system_size(site.directory)
    snapshot = glueman.load(config=site.config)
    assert glueman.validate(snapshot) == []
    egi_errors = [finding for finding in glueman.validate(snapshot, "egi") if finding.severity == "error"]
    assert {finding.class_name for finding in egi_errors} == {"AdminDomain"}

    (capacity,) = glueman.query(snapshot, "StorageShareCapacity", "Share.Name=data")
    assert capacity["TotalSize"] == data_size // 10**9
    (policy,) = glueman.query(snapshot, "MappingPolicy", "Share.Name=data")
    assert policy["Rule"] == ("vo:atlas", "vo:cms", "fqan:/atlas/Role=production", "vo:ops")
    (endpoint,) = glueman.query(snapshot, "StorageEndpoint", "Share.Name=memory", "AccessPolicy.Rule=vo:cms")
    assert endpoint["URL"] == "davs://[2001:db8::1]:2880/"
    assert endpoint["InterfaceName"] == "webdav"
    assert endpoint["HealthState"] == "unknown"

    report = render_srr(snapshot)
    data_share, memory_share = report["storageshares"]
    assert data_share["totalsize"] == get_usable_size(site.directory)
    assert data_share["path"] == [str(site.directory)]
    assert memory_share["vos"] == ["cms", "ops"]
    assert report["storagecapacity"]["online"]["totalsize"] == data_share["totalsize"] + memory_share["totalsize"]
    assert memory_share["totalsize"] == get_file_system_size("/dev/shm")


def test_storage_counts_shared_file_system_once(tmp_path):
    (tmp_path / "b").mkdir()
    result = run_builtin("storage", f"--shares=a={tmp_path}", f"--shares=b={tmp_path}/b", "--vos=x=a", "--vos=y=b")
    snapshot = make_valid_snapshot(result.stdout)
    (sharing_id,) = index_entities(snapshot, "StorageShare", "SharingID")
    assert sharing_id != "dedicated"
    report = render_srr(snapshot)
    expected_size = get_usable_size(tmp_path)
    assert report["storagecapacity"]["online"]["totalsize"] == expected_size
    shares = [(share["name"], share["vos"], share["path"], share["totalsize"]) for share in report["storageshares"]]
    assert shares == [("a", ["x"], [str(tmp_path)], expected_size), ("b", ["y"], [f"{tmp_path}/b"], expected_size)]


def test_storage_keeps_every_share_name_in_srr(tmp_path):
    options = [f"--shares=a={tmp_path}", f"--shares=same={tmp_path}", f"--shares=closed={tmp_path}/missing"]
    result = run_builtin("storage", *options, "--vos=x", "--vos=y", "--endpoints=davs://se.example.org/")
    report = render_srr(make_valid_snapshot(result.stdout))
    shares = {share["name"]: share for share in report["storageshares"]}
    assert sorted(shares) == ["a", "closed", "same"]
    assert all(share["vos"] == ["x", "y"] for share in shares.values())
    assert shares["closed"]["servingstate"] == "closed"
    assert shares["closed"]["totalsize"] == shares["closed"]["usedsize"] == 0
    assert shares["closed"]["timestamp"] > 0
    assert shares["closed"]["assignedendpoints"] == ["all"]


def test_storage_applies_retention_and_expiration_by_share(tmp_path):
    options = ["--retention=a=custodial", "--retention=replica", "--expiration=b=releasewhenexpired"]
    result = run_builtin("storage", f"--shares=a={tmp_path}", f"--shares=b={tmp_path}", *options)
    first_share, second_share = glueman.query(make_valid_snapshot(result.stdout), "StorageShare")
    assert first_share["RetentionPolicy"] == ("custodial",)
    assert "ExpirationMode" not in first_share.values
    assert second_share["RetentionPolicy"] == ("replica",)
    assert second_share["ExpirationMode"] == ("releasewhenexpired",)


@pytest.mark.parametrize("builtin", ["storage", "host"])
def test_provider_closes_only_shares_whose_mount_fails_or_hangs(builtin, tmp_path):
    (tmp_path / "hanging").mkdir()
    (tmp_path / "file").touch()
    expected_errors = {
        f"{tmp_path}/hanging": "no answer in 2 s",
        f"{tmp_path}/missing": "No such file or directory",
        f"{tmp_path}/file": "Not a directory",
        require_system_file("/proc"): "its file system states no size",
    }
    path_options = [f"--paths={path}" for path in (*expected_errors, tmp_path)]
    result = run_command(sys.executable, "-c", HANGING_MOUNT_SCRIPT, builtin, "--patience=2", *path_options)
    snapshot = make_valid_snapshot(result.stdout)
    closed_shares = glueman.query(snapshot, "StorageShare", "ServingState=closed")
    assert {share["Path"]: get_extensions(share)["Problem"] for share in closed_shares} == expected_errors
    assert result.stderr.splitlines() == [f"warning: {path}: {error}" for path, error in expected_errors.items()]
    (capacity,) = glueman.query(snapshot, "StorageShareCapacity")
    assert capacity["TotalSize"] == get_file_system_size(tmp_path) // 10**9


def test_storage_fails_if_all_directories_are_missing_or_unmounted():
    result = run_builtin("storage", "--paths=/no/such", "--paths=/", "--mounted", status=1)
    assert result.stdout == ""
    assert "/: it is on the root file system" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ([], "no directories to publish"),
        (["--shares=/data"], "expected NAME=DIRECTORY"),
        (["--shares=a=/", "--shares=a=/tmp"], "a has two directories"),
        (["--shares=a=/", "--vos=atlas=b"], "atlas=b names no share"),
        (["--paths=/", "--retention=tape"], "retention: invalid value 'tape'; expected one of replica"),
        (["--shares=a=/", "--expiration=b=neverexpire"], "expiration: unknown share 'b'; expected one of a"),
        (["--paths=/", "--retention=replica", "--retention=output"], "retention: several values for *"),
        (["--paths=/", "--patience=0"], "invalid timeout '0'; expected seconds"),
    ],
)
def test_storage_rejects_invalid_options(arguments, expected_message):
    assert expected_message in run_builtin("storage", *arguments, status=2).stderr
