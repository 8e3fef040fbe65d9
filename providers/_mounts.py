"""Read the mount table of this process, without accessing any mounted file system."""

import re
from pathlib import Path
from typing import NamedTuple

_LOCAL_NODEV_TYPES = frozenset({"zfs"})
"""File system types that are local although /proc/filesystems marks them as `nodev`."""
_REMOTE_SOURCE = re.compile(r"//([^/]+)(/.*)|(.+?):(/.*)")
"""Matches `//SERVER/SHARE` and `SERVER:/EXPORT`."""


class Mount(NamedTuple):
    """One line of /proc/self/mountinfo."""

    device: str
    """MAJOR:MINOR. Unlike `st_dev`, it is the same for all subvolumes of a Btrfs file system."""
    root: Path
    """The directory of the file system, or of the server, that appears at `point`."""
    point: Path
    type: str = ""
    source: str = ""
    options: tuple[str, ...] = ()
    """The options of the file system. Those of the mount point are ignored: ProtectSystem=strict adds `ro` to them."""
    server: str | None = None
    """The address or name of the server, or None for a local file system."""

    @property
    def is_read_only(self) -> bool:
        # ext4 sets emergency_ro after an error.
        return "ro" in self.options or "emergency_ro" in self.options


def read_system_file(path: str | Path) -> str:
    """Return the text of the file at `path`, or "" if this system does not provide it."""
    try:
        return Path(path).read_text(errors="surrogateescape")
    except OSError:
        return ""


def read_mounts() -> dict[int, Mount]:
    """Return all mounts by ID."""
    mounts = {}
    for line in filter(None, read_system_file("/proc/self/mountinfo").split("\n")):
        fields = [_decode_octal_escapes(field) for field in line.split(" ")]
        mount_id, _, device, root, point = fields[:5]
        file_system_type, source, options = fields[fields.index("-", 6) + 1 :][:3]
        mount = Mount(device, Path(root), Path(point), file_system_type, source, tuple(options.split(",")))
        mounts[int(mount_id)] = _add_server(mount)
    return mounts


def _add_server(mount: Mount) -> Mount:
    match = _REMOTE_SOURCE.match(mount.source)
    if not match:
        return mount
    host, export_path = filter(None, match.groups())
    addresses = (option.removeprefix("addr=") for option in mount.options if option.startswith("addr="))
    return mount._replace(server=next(addresses, host), root=Path(export_path, *mount.root.parts[1:]))


def _decode_octal_escapes(text: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), text)


def list_local_mount_points() -> list[Path]:
    """Return / and the shortest mount point of each writable local file system."""
    type_lines = read_system_file("/proc/filesystems").splitlines()
    local_types = {line.strip() for line in type_lines if not line.startswith("nodev")} | _LOCAL_NODEV_TYPES
    # A later mount hides an earlier one at the same mount point.
    visible_mounts = {mount.point: mount for mount in read_mounts().values()}
    mount_points_by_device: dict[str, Path] = {}
    for mount in sorted(visible_mounts.values(), key=lambda mount: len(str(mount.point))):
        if mount.point == Path("/") or (mount.type in local_types and not mount.is_read_only):
            mount_points_by_device.setdefault(mount.device, mount.point)
    return sorted({Path("/"), *mount_points_by_device.values()})
