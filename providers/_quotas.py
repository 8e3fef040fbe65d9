"""Find the chain of spaces of a directory. Every function here can block on a file system that hangs.

Under a project quota, statvfs returns the quota's sizes although the device is unchanged. So a quota is detected by
comparing a directory with its mount point. It is identified by its project ID or, if the directory is unreadable or
on NFS, by its topmost directory.
"""

import fcntl
import os
import re
import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ._mounts import Mount, read_mounts, read_system_file
from ._spaces import Chain, DiskUsage, Space, is_same_size

_FS_IOC_FSGETXATTR = 0x801C581F
_FSXATTR = struct.Struct("=12xI12x")
"""`struct fsxattr` of linux/fs.h, with only the member `fsx_projid`."""
_PROJECT_QUOTA_OPTIONS = frozenset({"prjquota", "pquota"})
_MAX_COMPARISON_ATTEMPTS = 10


def read_usage(directory: Path) -> DiskUsage:
    statistics = os.statvfs(directory)
    unused = statistics.f_bfree * statistics.f_frsize
    used = max(0, statistics.f_blocks * statistics.f_frsize - unused)
    # f_files is 0 if the number of inodes is unlimited.
    is_out_of_inodes = statistics.f_files > 0 and statistics.f_favail == 0
    free = 0 if is_out_of_inodes else statistics.f_bavail * statistics.f_frsize
    return DiskUsage(used, free, max(0, unused - free))


def find_chain(directory: Path) -> Chain:
    """Return the spaces that contain `directory`, from the outermost to its own."""
    directory = _find_widest_path(directory.resolve())
    mounts = read_mounts()
    mount = _find_mount(directory, mounts)
    chain = _find_project_spaces(directory, mount)
    if mount.type == "zfs":
        chain = _add_zfs_datasets(chain, mount, mounts)
    elif mount.type == "btrfs":
        chain = (chain[0]._replace(limits_children=True), *_find_btrfs_quota(directory, chain[0].id))
    # A client may mount read-only what its server can write.
    if mount.is_read_only and not mount.server:
        chain = tuple(_reserve_free_size(space) for space in chain)
    return chain


def _reserve_free_size(space: Space) -> Space:
    used, free, reserved = space.usage
    return space._replace(usage=DiskUsage(used, 0, reserved + free))


def _find_mount(directory: Path, mounts: Mapping[int, Mount]) -> Mount:
    """Return the mount that contains `directory`, or a substitute if the system has no mount table."""
    if mounts:
        descriptor = os.open(directory, os.O_PATH)
        match = re.search(r"mnt_id:\s*(\d+)", read_system_file(f"/proc/self/fdinfo/{descriptor}"))
        os.close(descriptor)
        if match and int(match[1]) in mounts:
            return mounts[int(match[1])]
    return Mount(str(directory.stat().st_dev), Path("/"), directory)


def _find_widest_path(directory: Path) -> Path:
    """Return the path of `directory` in the bind mount or export that shows the most of its file system."""
    mounts = read_mounts()
    mount = _find_mount(directory, mounts)
    internal_path = mount.root / directory.relative_to(mount.point)
    origin = mount.server or mount.device
    siblings = [other for other in mounts.values() if (other.server or other.device) == origin]
    for other in sorted(siblings, key=lambda other: len(other.root.parts)):
        if other.root in mount.root.parents:
            path = other.point / internal_path.relative_to(other.root)
            # Two exports can have different devices, so `samefile` cannot be used.
            with suppress(OSError):
                if path.stat().st_ino == directory.stat().st_ino and has_same_usage(path, directory, ("total", "used")):
                    return path.resolve()
    return directory


def _find_project_spaces(directory: Path, mount: Mount) -> Chain:
    """Return the space of `mount`, followed by the project quota of `directory` if it has one."""
    device_id = f"device{mount.device.replace(':', '.')}"
    usage = read_usage(directory)
    project_id = _read_project_id(directory)
    # An export or a bind mount may show only a part of its file system, and that part may have a quota.
    is_partial = bool(mount.server) or (mount.root != Path("/") and mount.type != "btrfs")
    if is_partial and project_id and _read_project_id(mount.point):
        return (Space(f"{device_id}-project{project_id}", usage, directory),)

    outer_space = Space(
        f"{device_id}-inode{mount.point.stat().st_ino}" if is_partial else device_id,
        read_usage(mount.point),
        mount.point,
        limits_children=bool(project_id or mount.server or _PROJECT_QUOTA_OPTIONS.intersection(mount.options)),
        peer_group=mount.server or device_id,
    )
    # The total size of a ZFS dataset changes with every write to its pool.
    if is_same_size(usage.total, outer_space.usage.total) or has_same_usage(directory, mount.point, ("total",)):
        return (outer_space._replace(usage=usage),)
    quota_id = f"project{project_id}" if project_id else f"inode{_find_quota_root(directory, mount).stat().st_ino}"
    quota = Space(f"{device_id}-{quota_id}", usage, directory)
    # A smaller space cannot be the one that contains the quota.
    return (outer_space, quota) if outer_space.usage.total > usage.total else (quota,)


def _read_project_id(directory: Path) -> int:
    """Return the project ID of `directory`, or 0 if it has none or is unreadable."""
    try:
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
        try:
            attributes = fcntl.ioctl(descriptor, _FS_IOC_FSGETXATTR, bytes(_FSXATTR.size))
        finally:
            os.close(descriptor)
    except OSError:
        return 0
    return int(_FSXATTR.unpack(attributes)[0])


def _find_quota_root(directory: Path, mount: Mount) -> Path:
    while directory != mount.point and has_same_usage(directory, directory.parent, ("total", "used")):
        directory = directory.parent
    return directory


def has_same_usage(first_directory: Path, second_directory: Path, size_names: Sequence[str]) -> bool:
    """Return whether both directories have the same `size_names` of `DiskUsage`, even while files are written.

    The second directory is measured between two measurements of the first, and its sizes must lie between theirs.
    """
    for _ in range(_MAX_COMPARISON_ATTEMPTS):
        usages = [read_usage(directory) for directory in (first_directory, second_directory, first_directory)]
        series = ([getattr(usage, name) for usage in usages] for name in size_names)
        if all(min(before, after) <= size <= max(before, after) for before, size, after in series):
            return True
    return False


def _add_zfs_datasets(chain: Chain, mount: Mount, mounts: Mapping[int, Mount]) -> Chain:
    """Prepend the dataset of `mount` and its ancestors to `chain`.

    statvfs returns the used size of one dataset without its children, and the free size that it shares with them.
    """
    mount_points = {other.source: other.point for other in mounts.values() if other.type == "zfs"}
    dataset = PurePosixPath(mount.source)
    free = chain[0].usage.free
    for name in map(str, (dataset, *dataset.parents[:-1])):
        # Of an ancestor that is not mounted, it is only known that it has as much free as its child.
        with suppress(OSError):
            if name in mount_points and _find_mount(mount_points[name], mounts).source == name:
                free = max(free, read_usage(mount_points[name]).free)
        chain = (Space(f"zfs-{name}", DiskUsage(free=free), mount.point), *chain)
    return chain


def _find_btrfs_quota(directory: Path, device_id: str) -> Chain:
    """Return the qgroup of the subvolume that contains `directory`, if it has a limit. statvfs ignores qgroups."""
    # Btrfs folds its UUID into the two halves of f_fsid, and XORs the upper half with the subvolume ID.
    upper_half, lower_half = divmod(os.statvfs(directory).f_fsid, 2**32)
    for qgroups in Path("/sys/fs/btrfs").glob("*/qgroups"):
        words = struct.unpack(">4I", bytes.fromhex(qgroups.parent.name.replace("-", "")))
        if words[0] ^ words[2] != lower_half:
            continue
        subvolume_id = upper_half ^ words[1] ^ words[3]
        referenced, exclusive, max_referenced, max_exclusive = (
            int(read_system_file(qgroups / f"0_{subvolume_id}" / name) or 0)
            for name in ("referenced", "exclusive", "max_referenced", "max_exclusive")
        )
        limits = ((max_referenced, referenced), (max_exclusive, exclusive))
        free_sizes = [max(0, limit - used) for limit, used in limits if limit]
        if free_sizes:
            return (Space(f"{device_id}-qgroup{subvolume_id}", DiskUsage(referenced, min(free_sizes)), directory),)
    return ()
