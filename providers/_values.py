"""Convert measurements to the units, names and formats of GLUE."""

from datetime import UTC, datetime

MB = 10**6
GB = 10**9
_PLATFORMS = frozendict(
    x86_64="amd64",
    x64="amd64",
    i686="i386",
    x86="i386",
    intel="i386",
    ppc64="powerpc",
    ppc64le="powerpc",
    ia64="itanium",
    arm64="aarch64",
)


def normalize_platform(architecture: str) -> str:
    """Return GLUE's Platform for `architecture`."""
    name = architecture.lower()
    return _PLATFORMS.get(name, name)


def format_cpu_multiplicity(socket_count: int, core_count: int) -> str:
    """Return GLUE's CPUMultiplicity for a node that has `core_count` cores in total."""
    cpu_prefix = "multi" if socket_count > 1 else "single"
    core_prefix = "multi" if core_count > socket_count else "single"
    return f"{cpu_prefix}cpu-{core_prefix}core"


def format_timestamp(timestamp: datetime | None = None) -> str:
    """Format the UTC `timestamp`, which defaults to the current time."""
    return (timestamp or datetime.now(UTC)).strftime("%Y-%m-%dT%H:%M:%SZ")


def sanitize_text(text: str) -> str:
    """Return untrusted `text` as one line, without the unprintable characters that a GLUE string cannot contain."""
    printable_text = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(printable_text.split())
