"""Converts the names of operating systems and processor architectures between GLUE and JSDL."""

# By GLUE's OSFamily or OSName. JSDL's enumerations are closed, and have no name for Windows as a family.
JSDL_OS_NAMES = frozendict(
    {
        "linux": "LINUX",
        "macosx": "MACOS",
        "solaris": "Solaris",
        "aix": "AIX",
        "freebsd": "FreeBSD",
        "netbsd": "NetBSD",
        "openbsd": "OpenBSD",
        "windowsxp": "Windows_XP",
    }
)
_PLATFORMS_BY_ARCHITECTURE = frozendict(
    {
        "x86_64": ("x86_64", "amd64"),
        "x86_32": ("x86_32", "i386", "i486", "i586", "i686"),
        "x86": ("x86",),
        "ia64": ("ia64", "itanium"),
        "powerpc": ("powerpc", "ppc", "ppc64", "ppc64le"),
        "sparc": ("sparc", "sparc64"),
        "arm": ("arm", "arm64", "aarch64"),
        "mips": ("mips",),
        "parisc": ("parisc",),
    }
)
_ARCHITECTURES_BY_PLATFORM = frozendict(
    (platform, architecture) for architecture, platforms in _PLATFORMS_BY_ARCHITECTURE.items() for platform in platforms
)
# Only the architectures that GLUE spells differently.
_GLUE_PLATFORMS = frozendict({"x86_64": "amd64", "x86_32": "i386", "ia64": "itanium"})


def get_jsdl_architecture(platform: str) -> str:
    """Return the JSDL CPUArchitectureName for the GLUE `platform`, or "other"."""
    return _ARCHITECTURES_BY_PLATFORM.get(platform.lower(), "other")


def get_glue_platform(architecture: str | None) -> str | None:
    """Return the GLUE Platform for the JSDL `architecture`, or None if `architecture` is unspecified."""
    if not architecture or architecture == "other":
        return None
    return _GLUE_PLATFORMS.get(architecture, architecture)


def get_os_family(os_name: str | None) -> str | None:
    """Return the GLUE OSFamily for the JSDL `os_name`, or None if `os_name` is unspecified."""
    name = (os_name or "other").lower()
    if name in ("other", "unknown"):
        return None
    if name.startswith("win"):
        return "windows"
    return "macosx" if name == "macos" else name
