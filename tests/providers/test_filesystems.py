"""Compare `storage` and `host` with real file systems, which an unprivileged user fills."""

import textwrap

import pytest

import glueman
from tests.providers.support import index_entities, make_valid_snapshot, render_srr
from tests.support.guest import run_in_guest
from tests.support.system import require_program

pytestmark = pytest.mark.live

MIB = 2**20
SHELL_FUNCTIONS = """
# publish NAME OPTION...: save the output of `storage`, run without the capability to read every directory.
publish() {
    name=$1
    shift
    sync
    setpriv --bounding-set=-all "$PYTHON" -P -m glueman.providers.storage "$@" >"$name.ini"
}
as_user() { setpriv --reuid=12345 --regid=12345 --clear-groups "$@"; }
# write_file DIRECTORY MEBIBYTES
write_file() { as_user fallocate --length "$2M" "$1/data"; }
# fill NAME DIRECTORY...: write to each directory until it is full, and save the number of bytes written.
fill() {
    name=$1
    shift
    for directory; do
        as_user dd if=/dev/zero of="$directory/filler" bs=256K status=none || true
        stat --format=%s "$directory/filler" >>"$name.written" || true
    done
}
# add_project DIRECTORY ID MEBIBYTES
add_project() {
    install -d -o 12345 "$1"
    chattr +P -p "$2" "$1"
    xfs_quota -x -f -c "limit -p bhard=$3m $2" /mnt/fs
}
mkdir /mnt/fs
"""
MOUNT_COMMANDS = {
    "xfs": "mkfs.xfs -q /dev/ubda; mount -o prjquota /dev/ubda /mnt/fs",
    "ext4": """
        insmod /usr/lib/uml/modules/$(uname -r)/kernel/fs/quota/quota_tree.ko
        insmod /usr/lib/uml/modules/$(uname -r)/kernel/fs/quota/quota_v2.ko
        mkfs.ext4 -q -b 4096 -I 256 -m 20 -O project,quota /dev/ubda
        mount -o prjquota /dev/ubda /mnt/fs
    """,
}


@pytest.fixture
def run_scenario(tmp_path):
    for program in "mkfs.xfs", "mkfs.ext4", "mkfs.btrfs":
        require_program(program)

    def run_scripts(*scripts, disk_count=1):
        run_in_guest(tmp_path, "\n".join(map(textwrap.dedent, (SHELL_FUNCTIONS, *scripts))), disk_count)

    return run_scripts


def read_report(directory, name):
    """Return the used and free MiB in SRR of each share and of "service", and the SharingID of each share."""
    snapshot = make_valid_snapshot((directory / f"{name}.ini").read_text())
    report = render_srr(snapshot)
    objects = {share["name"]: share for share in report["storageshares"]}
    objects["service"] = report["storagecapacity"]["online"]
    sizes = {
        name: (round(members["usedsize"] / MIB), round((members["totalsize"] - members["usedsize"]) / MIB))
        for name, members in objects.items()
    }
    shares = index_entities(snapshot, "StorageShare", "Name")
    return sizes, {name: share["SharingID"] for name, share in shares.items()}


def approximate_written_size(directory, name):
    """Return the MiB that `fill` wrote, with a tolerance for the file system's metadata."""
    return pytest.approx(sum(map(int, (directory / f"{name}.written").read_text().split())) / MIB, abs=2)


@pytest.mark.parametrize("file_system", ["xfs", "ext4"])
def test_storage_separates_project_quotas_and_limits_them_to_file_system(run_scenario, tmp_path, file_system):
    run_scenario(
        MOUNT_COMMANDS[file_system],
        """
        add_project /mnt/fs/a 1 20
        add_project /mnt/fs/twin 2 20
        add_project /mnt/fs/a/nested 3 20
        add_project /mnt/fs/second-tree 1 20
        add_project /mnt/fs/unlimited 4 0
        add_project /mnt/fs/large 5 200
        install -d -o 12345 /mnt/fs/a/child /mnt/fs/plain /mnt/bound
        mount --bind /mnt/fs/a/child /mnt/bound
        write_file /mnt/fs/a 5
        write_file /mnt/fs/twin 5
        write_file /mnt/fs/a/nested 8
        quotas="--shares=a=/mnt/fs/a --shares=twin=/mnt/fs/twin --shares=nested=/mnt/fs/a/nested"
        quotas="$quotas --shares=child=/mnt/fs/a/child --shares=bound=/mnt/bound"
        publish quotas $quotas --shares=second=/mnt/fs/second-tree
        chmod 711 /mnt/fs/a /mnt/fs/twin /mnt/fs/a/nested /mnt/fs/a/child
        publish unreadable $quotas
        fill quotas /mnt/fs/a /mnt/fs/twin /mnt/fs/a/nested /mnt/bound /mnt/fs/second-tree

        available=$(df --block-size=1M --output=avail /mnt/fs | tail -n 1)
        write_file /mnt/fs/plain $((available - 30))
        publish whole --shares=plain=/mnt/fs/plain --shares=unlimited=/mnt/fs/unlimited --shares=a=/mnt/fs/a
        publish overcommitted --shares=large=/mnt/fs/large --shares=a=/mnt/fs/a
        fill rest /mnt/fs/large
        publish full --shares=plain=/mnt/fs/plain
        """,
    )
    for name in "quotas", "unreadable":
        sizes, sharing_ids = read_report(tmp_path, name)
        assert sizes["a"] == sizes["twin"] == sizes["child"] == sizes["bound"] == (5, 15)
        assert sizes["nested"] == (8, 12)
        assert sizes["service"] == (18, approximate_written_size(tmp_path, "quotas"))
        assert sharing_ids.pop("twin") == sharing_ids.pop("nested") == "dedicated"
        assert len(set(sharing_ids.values()) - {"dedicated"}) == len(set(sharing_ids.values())) == 1

    remaining_size = approximate_written_size(tmp_path, "rest")
    sizes, sharing_ids = read_report(tmp_path, "whole")
    assert sizes["service"] == sizes["plain"] == sizes["unlimited"]
    assert sizes["service"][1] == remaining_size
    assert sharing_ids["plain"] == sharing_ids["unlimited"] == sharing_ids["a"] != "dedicated"
    sizes, _ = read_report(tmp_path, "overcommitted")
    assert sizes["large"][1] == sizes["service"][1] == remaining_size
    sizes, _ = read_report(tmp_path, "full")
    assert sizes["plain"][1] == pytest.approx(0, abs=1)


def test_storage_counts_btrfs_subvolumes_once_and_applies_qgroup_limits(run_scenario, tmp_path):
    run_scenario("""
        mkfs.btrfs --quiet /dev/ubda
        mount /dev/ubda /mnt/fs
        btrfs quota enable /mnt/fs
        for name in a b limited; do
            btrfs subvolume create /mnt/fs/$name
            chown 12345 /mnt/fs/$name
        done
        btrfs qgroup limit 30M /mnt/fs/limited
        mkdir /mnt/b
        mount -o subvol=b /dev/ubda /mnt/b
        write_file /mnt/fs/limited 10
        publish pool --shares=a=/mnt/fs/a --shares=b=/mnt/b
        publish limited --shares=limited=/mnt/fs/limited
        fill limited /mnt/fs/limited
        cp limited.written pool.written
        fill pool /mnt/fs/a /mnt/b
    """)
    sizes, sharing_ids = read_report(tmp_path, "pool")
    assert sizes["service"] == sizes["a"] == sizes["b"]
    assert sizes["service"][1] == approximate_written_size(tmp_path, "pool")
    assert sharing_ids["a"] == sharing_ids["b"] != "dedicated"
    sizes, _ = read_report(tmp_path, "limited")
    assert sizes["service"] == sizes["limited"] == (10, approximate_written_size(tmp_path, "limited"))


def test_providers_distinguish_read_only_mounts_from_unwritable_file_systems(run_scenario, tmp_path):
    run_scenario(
        """
        mkdir "/mnt/my data" /mnt/archive /mnt/a /mnt/b /mnt/no-inodes /mnt/longer-bind-mount
        mkfs.ext4 -q /dev/ubda
        mkfs.ext4 -q /dev/ubdb
        mount /dev/ubda "/mnt/my data"
        mount -o ro /dev/ubdb /mnt/archive
        # ProtectSystem=strict does this to every mount.
        mount -o remount,bind,ro "/mnt/my data"
        mount --bind "/mnt/my data" /mnt/longer-bind-mount
        "$PYTHON" -P -m glueman.providers.host >host.ini

        mount -t tmpfs -o size=8M tmpfs /mnt/a
        mount -t tmpfs -o size=8M tmpfs /mnt/b
        mount -t tmpfs -o size=8M,nr_inodes=1 tmpfs /mnt/no-inodes
        if touch /mnt/no-inodes/file; then exit 1; fi
        publish storage --paths=/mnt/a --paths=/mnt/b --paths=/mnt/no-inodes --paths=/mnt/archive
        fill storage /mnt/a /mnt/b
        """,
        disk_count=2,
    )
    shares = glueman.query(make_valid_snapshot((tmp_path / "host.ini").read_text()), "StorageShare")
    assert [share["Path"] for share in shares] == ["/", "/mnt/my data"]
    sizes, _ = read_report(tmp_path, "host")
    assert sizes["/mnt/my data"][1] > 200
    sizes, sharing_ids = read_report(tmp_path, "storage")
    assert sizes["/mnt/archive"][1] == sizes["/mnt/no-inodes"][1] == 0
    assert sizes["service"][1] == approximate_written_size(tmp_path, "storage")
    assert set(sharing_ids.values()) == {"dedicated"}
