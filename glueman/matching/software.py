"""Check requested platforms, operating systems, middleware and applications."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from glueman.formats.bes.resources import describe_node
from glueman.formats.facts import known
from glueman.formats.jsdl_names import get_jsdl_architecture
from glueman.matching.requirements import Mismatch, Requirement, make_refusal, make_unjudged, make_unpublished
from glueman.matching.resources import ResourceRequest, truncate_text
from glueman.matching.topology import NodeType, has_any_entity
from glueman.matching.versions import compare_versions, split_version
from glueman.model.classes import CLASSES
from glueman.model.entity import Entity
from glueman.snapshot.snapshot import Snapshot

_APPLICATION = CLASSES["ApplicationEnvironment"]
_ENVIRONMENT = CLASSES["ExecutionEnvironment"]
_UNUSABLE_STATES = frozenset(
    {
        "installationfailed",
        "installedbroken",
        "installingautomatically",
        "installingmanually",
        "notinstallable",
        "removing",
    }
)
_OS_FAMILIES = ("linux", "macos", "solaris", "sunos", "win", "aix", "hpux", "irix", "freebsd", "netbsd", "openbsd")
_PLATFORM_ALIASES = frozendict(
    {"x86_64": "amd64", "aarch64": "arm64", "ia64": "itanium", "i486": "i386", "i586": "i386", "i686": "i386"}
)
_PLATFORM_VARIANTS = frozendict(
    {"powerpc": ("ppc",), "sparc": ("sparc",), "arm": ("arm", "aarch"), "x86": ("x86", "amd64", "i386", "i686")}
)
"""For each generic platform, the prefixes of the specific platforms that it may stand for."""


class _Installation(NamedTuple):
    """The version and the lowercase State of an ApplicationEnvironment."""

    version: str | None
    state: str


def build_platform_requirement(request: ResourceRequest) -> Requirement:
    requested_platform = request.value.lower()
    must_match = request.operator == "="

    def check_node_type(node_type: NodeType) -> Mismatch | None:
        platform = known(node_type.environment, "Platform") if node_type.environment else None
        if not platform:
            return make_unpublished("Platform")
        is_match = _is_compatible_platform(platform, requested_platform)
        if not is_match and requested_platform.startswith(_PLATFORM_VARIANTS.get(platform.lower(), ())):
            return make_unjudged(f"Platform is {platform}, which does not specify the variant")
        return None if is_match == must_match else make_refusal(f"Platform is {truncate_text(platform)}")

    return Requirement(request.label, check_node_type=check_node_type)


def _is_compatible_platform(platform: str, requested_platform: str) -> bool:
    """Return whether the published `platform` satisfies `requested_platform`, a lowercase GLUE or JSDL name."""
    canonical_name = _PLATFORM_ALIASES.get(platform.lower(), platform.lower())
    if canonical_name == _PLATFORM_ALIASES.get(requested_platform, requested_platform):
        return True
    jsdl_name = get_jsdl_architecture(platform)
    if requested_platform in (jsdl_name, jsdl_name.partition("_")[0]):
        return True
    # JSDL defines x86_32 as any processor that has a 32-bit mode.
    return requested_platform == "x86_32" and jsdl_name == "x86_64"


def build_operating_system_requirement(request: ResourceRequest) -> Requirement:
    requested_name = request.value.name.lower()
    requested_version = request.value.version

    def check_node_type(node_type: NodeType) -> Mismatch | None:
        environment = node_type.environment
        system = describe_node(environment).system if environment else None
        if not environment or not system:
            return make_unpublished("OSFamily")
        os_family = known(environment, "OSFamily")
        os_name = known(environment, "OSName")
        names = {name.lower() for name in (os_family, os_name, system.family, f"{os_family}-{os_name}") if name}
        description = " ".join(word for word in (os_family, os_name, system.version) if word)
        message = f"the system is {truncate_text(description)}"

        if requested_name and requested_name not in names:
            if not os_family:
                return make_unpublished("OSFamily")
            if not os_name and not _is_other_os_family(requested_name, os_family.lower()):
                return make_unpublished("OSName")
            return _check_versions(request, [], message)

        # A request for release 9 also accepts 9.4.
        if system.version and requested_version and system.version.startswith(f"{requested_version}."):
            return _check_versions(request, [requested_version], message)
        return _check_versions(request, [system.version], message)

    return Requirement(request.label, check_node_type=check_node_type)


def _is_other_os_family(requested_name: str, os_family: str) -> bool:
    """Return whether `requested_name` is a family other than `os_family`. An unknown name may be a distribution."""
    return requested_name.startswith(_OS_FAMILIES) and not requested_name.startswith(os_family[:3])


def build_middleware_requirement(request: ResourceRequest) -> Requirement:
    requested_name = request.value.name.lower()

    def check_endpoint(endpoint: Entity) -> Mismatch | None:
        name = known(endpoint, "ImplementationName")
        if not name:
            return make_unpublished("ImplementationName")
        version = known(endpoint, "ImplementationVersion")
        versions = [version] if name.lower() == requested_name else []
        message = truncate_text(f"the implementation is {name} {version or ''}".strip())
        return _check_versions(request, versions, message)

    return Requirement(request.label, check_endpoint=check_endpoint)


def _check_versions(request: ResourceRequest, versions: Iterable[str | None], message: str) -> Mismatch | None:
    """Check that one of the published `versions` satisfies `request` or, for "!=", that none equals its version.

    `message` describes what is published, and becomes the message of a mismatch.
    """
    must_match = request.operator != "!="
    operator = request.operator if must_match else "="
    results = {compare_versions(version, operator, request.value.version) for version in versions}
    is_match = True in results
    if not is_match and None in results:
        return make_unjudged(f"the versions cannot be compared: {message}")
    return None if is_match == must_match else make_refusal(message)


def build_application_requirement(snapshot: Snapshot, request: ResourceRequest) -> Requirement:
    requested_name = request.value.name
    application_ids: list[str] = []
    for name, entity_ids in snapshot.get_index(_APPLICATION, "AppName").items():
        # Some sites publish the version as a part of AppName. The prefix test avoids splitting most names.
        if name.startswith(requested_name) and requested_name in (name, split_version(name).name):
            application_ids.extend(entity_ids)
    find_applications = _index_applications(snapshot, application_ids)

    @cache
    def get_installation(application: Entity) -> _Installation:
        version = _get_version(application, requested_name)
        # A job that names a build, as in Python-3.11.3-GCCcore-12.3.0, is compared with the build too.
        if version and (request.value.version or "").startswith((f"{version}-", f"{version}_")):
            builds = [extension.value for extension in application.extensions if extension.key == "Build"]
            version = "-".join([version, *builds[:1]])
        return _Installation(version, _get_state(application))

    # A grid has many node types but few distinct sets of versions.
    @cache
    def check_installations(*installations: _Installation) -> Mismatch | None:
        message = truncate_text(_format_installations(requested_name, installations))
        usable = [installation for installation in installations if installation.state not in _UNUSABLE_STATES]
        usable_versions = [installation.version for installation in usable]
        installed_versions = [installation.version for installation in usable if installation.state != "installable"]
        mismatch = _check_versions(request, installed_versions, message)
        if mismatch != _check_versions(request, usable_versions, message):
            return make_unjudged(truncate_text(f"{requested_name} is installable, but not installed"))
        return mismatch

    def check_node_type(node_type: NodeType) -> Mismatch | None:
        return check_installations(*map(get_installation, find_applications(node_type)))

    return Requirement(request.label, check_node_type=check_node_type)


def _format_installations(name: str, installations: tuple[_Installation, ...]) -> str:
    if not installations:
        return f"{name} is not installed"
    descriptions = []
    for version, state in installations:
        state_suffix = f" ({state})" if state in _UNUSABLE_STATES else ""
        descriptions.append(f"{version or 'not published'}{state_suffix}")
    return f"the version of {name} is {', '.join(descriptions)}"


def build_parallel_library_requirement(snapshot: Snapshot, request: ResourceRequest) -> Requirement:
    """Return a requirement that never refuses a share, because few sites publish their parallel libraries."""
    requested_name = request.value.lower()
    application_ids: list[str] = []
    for attribute_name in ("AppName", "ParallelSupport"):
        for value, entity_ids in snapshot.get_index(_APPLICATION, attribute_name).items():
            if value.lower() == requested_name:
                application_ids.extend(entity_ids)
    find_applications = _index_applications(snapshot, application_ids)
    not_found = make_unjudged(truncate_text(f"no application has AppName or ParallelSupport {request.value}"))

    def check_node_type(node_type: NodeType) -> Mismatch | None:
        is_usable = any(_get_state(application) not in _UNUSABLE_STATES for application in find_applications(node_type))
        return None if is_usable else not_found

    return Requirement(request.label, check_node_type=check_node_type)


def _index_applications(snapshot: Snapshot, application_ids: list[str]) -> Callable[[NodeType], list[Entity]]:
    """Return a function that lists the applications with `application_ids` that are on a node type.

    An application that links to no existing environment is on all nodes of its manager.
    """
    by_environment: defaultdict[str, list[Entity]] = defaultdict(list)
    on_all_nodes_by_manager: defaultdict[str, list[Entity]] = defaultdict(list)
    on_some_nodes_by_manager: defaultdict[str, list[Entity]] = defaultdict(list)
    published = snapshot.published[_APPLICATION]
    for application_id in application_ids:
        application = published.get(application_id)
        if application is None:
            continue
        environment_ids = application.values.get("ResourceID", ())
        if environment_ids and has_any_entity(snapshot, _ENVIRONMENT, environment_ids):
            for environment_id in environment_ids:
                by_environment[environment_id].append(application)
            by_manager = on_some_nodes_by_manager
        else:
            by_manager = on_all_nodes_by_manager
        for manager_id in application.values.get("ManagerID", ()):
            by_manager[manager_id].append(application)

    def find_applications(node_type: NodeType) -> list[Entity]:
        manager_id = node_type.manager.id if node_type.manager else ""
        if node_type.environment:
            applications = by_environment.get(node_type.environment.id, [])
        else:
            applications = on_some_nodes_by_manager.get(manager_id, [])
        return applications + on_all_nodes_by_manager.get(manager_id, [])

    return find_applications


def _get_state(application: Entity) -> str:
    return (known(application, "State") or "").lower()


def _get_version(application: Entity, requested_name: str) -> str | None:
    """Return the version of `application` that follows `requested_name`, from its AppName and its AppVersion."""
    name = application.values["AppName"][0]
    version = known(application, "AppVersion")
    name_version = split_version(name).version
    # A job's GEANT-4-11.2 is split after GEANT, so AppName GEANT-4 with AppVersion 11.2 must give 4-11.2.
    if version and name_version and name != requested_name and not version.startswith(name_version.partition(".")[0]):
        return f"{name_version}-{version}"
    return version or name_version
