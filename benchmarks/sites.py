"""Generate the entities of one synthetic site as provider INI, in the ordinary shape and three stress variants.

The same seed must give the same bytes in every release, so keep the order of the attributes and of the random calls.
"""

import random
from datetime import datetime, timedelta
from typing import Any, NamedTuple, override

type _Attributes = dict[str, Any]
"""Values by attribute or link name. A list is a multivalued field."""


class _City(NamedTuple):
    name: str
    country: str
    latitude: float
    longitude: float


class _Queue(NamedTuple):
    """The state of one queue for one VO, from which a computing share is generated."""

    name: str
    vo: str
    running_count: int
    waiting_count: int


VOS = (
    "atlas",
    "cms",
    "lhcb",
    "alice",
    "dune",
    "belle",
    "skao.int",
    "biomed",
    "ops",
    "dteam",
    "virgo",
    "icecube",
    "auger",
    "enmr.eu",
)
_APPLICATIONS = (
    "ROOT",
    "GEANT4",
    "GROMACS",
    "AMBER",
    "WRF",
    "OPENFOAM",
    "PYTHIA",
    "R",
    "JULIA",
    "CUDA",
    "OPENMPI",
    "BLAST",
)
_CITIES = (
    _City("Bologna", "Italy", 44.49, 11.34),
    _City("Genève", "Switzerland", 46.2, 6.14),
    _City("Lund", "Sweden", 55.7, 13.19),
    _City("Kraków", "Poland", 50.06, 19.94),
    _City("Batavia", "USA", 41.85, -88.31),
    _City("Tsukuba", "Japan", 36.08, 140.08),
)
_FREE_TEXT_ATTRIBUTES = frozenset(
    {"Name", "Description", "MappingQueue", "Path", "AppName", "AppVersion", "ProductVersion", "IssuerCA"}
)
_OPEN_ENUMERATION_ATTRIBUTES = frozenset({"OSName", "SchedulingPolicy", "Technology", "Capability"})
_OPTIONAL_ATTRIBUTE_PREFIXES = ("Max", "Default", "Estimated", "Used", "Preemption", "Staging", "IssuerCA", "StartTime")
_TEXT_NEEDING_ESCAPES = 'Räume & "Kühlung" <50 kW>, it\'s 100% \\ fine. '


def format_site_name(index: int) -> str:
    return f"SITE-{index:04}"


def _build_job_counts(running_count: int, waiting_count: int) -> dict[str, int]:
    return {"TotalJobs": running_count + waiting_count, "RunningJobs": running_count, "WaitingJobs": waiting_count}


class Site:
    """A site with one storage service and two computing services.

    Each computing service has `job_count` activities, and `width` multiplies its queues, execution environments and
    applications. An `_add_*` method that returns a string returns the ID of the entity that it is named after.
    """

    def __init__(self, index: int, seed: int, tick: int = 0, job_count: int = 0, width: int = 1) -> None:
        self.name = format_site_name(index)
        self._index = index
        self._tick = tick
        self._job_count = job_count
        self._width = width
        self._sections: list[str] = []
        # Configuration is the same at every tick, whereas counters change.
        self._config_rng = random.Random(f"{seed}/{index}")
        self._counter_rng = random.Random(f"{seed}/{index}/{tick}")
        self._creation_time = f"2027-01-01T{tick // 60 % 24:02}:{tick % 60:02}:00Z"
        self._vos = self._config_rng.sample(VOS, 9)

        dns_domain = f"site{index}.example.org"
        self._add_admin_domain(dns_domain)
        storage_id = self._add_storage_service(f"se.{dns_domain}")
        computing_ids = [self._add_computing_service(f"{name}.{dns_domain}") for name in ("ce1", "ce2")]
        for computing_id in computing_ids:
            self._add_entity(
                "ToStorageService",
                f"{computing_id}/mount",
                LocalPath="/data",
                RemotePath="/data",
                ComputingServiceID=computing_id,
                StorageServiceID=storage_id,
            )

    def render_ini(self) -> str:
        return "".join(self._sections)

    def _transform_attributes(self, attributes: _Attributes) -> _Attributes:
        """Return the attributes to write for the next entity. Subclasses override this, and may modify `attributes`."""
        return attributes

    def _add_entity(self, class_name: str, entity_id: str, **attributes: Any) -> str:
        lines = []
        for name, value in self._transform_attributes(attributes).items():
            if isinstance(value, list):
                lines += [f"{name} = {item}\n" for item in value]
            else:
                lines.append(f"{name} = {value}\n")
        self._sections.append(f"[{class_name}]\nID = {entity_id}\n{''.join(lines)}\n")
        return entity_id

    def _add_admin_domain(self, dns_domain: str) -> None:
        city = self._config_rng.choice(_CITIES)
        self._add_entity(
            "AdminDomain",
            self.name,
            Name=self.name,
            OtherInfo=["GRID=EGI", "GRID=WLCG"],
            Description=f"Computing centre in {city.name}",
            WWW=f"https://www.{dns_domain}/",
        )
        self._add_entity(
            "Location",
            f"urn:glue2:{dns_domain}/location",
            Place=city.name,
            Country=city.country,
            Latitude=city.latitude,
            Longitude=city.longitude,
            DomainID=self.name,
        )
        for role in "sysadmin", "security":
            self._add_entity(
                "Contact",
                f"urn:glue2:{dns_domain}/contact/{role}",
                Detail=f"mailto:{role}@{dns_domain}",
                Type=role,
                DomainID=self.name,
            )

    def _add_service(self, class_name: str, host: str, **attributes: Any) -> str:
        return self._add_entity(
            class_name, f"urn:glue2:{host}", Name=host, **attributes, QualityLevel="production", AdminDomainID=self.name
        )

    def _add_policy(self, class_name: str, link_name: str, parent_id: str, vos: list[str]) -> None:
        rules = [f"vo:{vo}" for vo in vos]
        self._add_entity(class_name, f"{parent_id}/policy", Scheme="basic", Rule=rules, **{link_name: parent_id})

    def _add_endpoint(self, class_name: str, host: str, interface: str, url: str, **attributes: Any) -> str:
        endpoint_id = self._add_entity(
            class_name,
            f"urn:glue2:{host}/endpoint/{interface}",
            Name=f"{interface} on {host}",
            URL=url,
            Capability="executionmanagement.jobcreation" if class_name == "ComputingEndpoint" else "data.transfer",
            Technology="webservice",
            InterfaceName=interface,
            InterfaceVersion="1.0",
            QualityLevel="production",
            HealthState="ok",
            ServingState="production",
            StartTime="2026-11-03T08:00:00Z",
            IssuerCA="/DC=org/DC=example/CN=Example CA",
            **attributes,
            ServiceID=f"urn:glue2:{host}",
        )
        self._add_policy("AccessPolicy", "EndpointID", endpoint_id, self._vos)
        return endpoint_id

    def _add_capacity(self, class_name: str, link_name: str, parent_id: str) -> None:
        total_size = self._config_rng.randrange(10**5, 10**7)
        used_size = self._counter_rng.randrange(total_size)
        self._add_entity(
            class_name,
            f"{parent_id}/capacity",
            CreationTime=self._creation_time,
            Type="online",
            TotalSize=total_size,
            UsedSize=used_size,
            FreeSize=total_size - used_size,
            **{link_name: parent_id},
        )

    def _add_storage_service(self, host: str) -> str:
        service_id = self._add_service(
            "StorageService", host, Capability="data.management.storage", Type="org.dcache.storage"
        )
        manager_id = self._add_entity(
            "StorageManager", f"{service_id}/manager", ProductName="dcache", ProductVersion="10.2", ServiceID=service_id
        )
        self._add_capacity("StorageServiceCapacity", "ServiceID", service_id)
        self._add_entity("DataStore", f"{service_id}/disk", Type="disk", Latency="online", ManagerID=manager_id)
        for protocol, scheme in ("webdav", "https"), ("xroot", "root"):
            self._add_endpoint("StorageEndpoint", host, protocol, f"{scheme}://{host}:1094/")
            protocol_id = f"{service_id}/protocol/{protocol}"
            self._add_entity("StorageAccessProtocol", protocol_id, Type=protocol, Version="1.0", ServiceID=service_id)
        for vo in self._vos:
            share_id = self._add_entity(
                "StorageShare",
                f"{service_id}/share/{vo}",
                Path=f"/data/{vo}",
                ServingState="production",
                SharingID="dedicated",
                AccessLatency="online",
                ServiceID=service_id,
            )
            self._add_capacity("StorageShareCapacity", "ShareID", share_id)
            self._add_policy("MappingPolicy", "ShareID", share_id, [vo])
        return service_id

    def _add_computing_service(self, host: str) -> str:
        queues = self._generate_queues()
        running_count = sum(queue.running_count for queue in queues)
        waiting_count = sum(queue.waiting_count for queue in queues)
        service_id = self._add_service(
            "ComputingService",
            host,
            CreationTime=self._creation_time,
            Capability="executionmanagement.jobexecution",
            Type="org.nordugrid.arex",
            **_build_job_counts(running_count, waiting_count),
        )
        manager_id = self._add_computing_manager(service_id)
        endpoint_ids = [
            self._add_computing_endpoint(host, "org.nordugrid.arcrest", "arex"),
            self._add_computing_endpoint(host, "org.ogf.bes", "bes"),
        ]
        resource_ids = [
            self._add_execution_environment(f"{service_id}/nodes/{index}", manager_id)
            for index in range(3 * self._width)
        ]
        for index in range(60 * self._width):
            self._add_application(service_id, index, manager_id, resource_ids[:2])
        share_ids = []
        for index, queue in enumerate(queues):
            offset = 3 * (index % self._width)
            share_ids.append(
                self._add_computing_share(service_id, queue, endpoint_ids, resource_ids[offset : offset + 3])
            )
        for index in range(self._job_count):
            self._add_activity(service_id, index, share_ids[index % len(share_ids)], endpoint_ids[0])
        return service_id

    def _generate_queues(self) -> list[_Queue]:
        names = ["short", "long", *(f"queue{index}" for index in range(2, 2 * self._width))]
        return [
            _Queue(name, vo, self._counter_rng.randrange(2000), self._counter_rng.randrange(800))
            for vo in self._vos
            for name in names
        ]

    def _add_computing_manager(self, service_id: str) -> str:
        return self._add_entity(
            "ComputingManager",
            f"{service_id}/manager",
            ProductName=self._config_rng.choice(["slurm", "condor", "pbspro"]),
            ProductVersion="24.05",
            TotalLogicalCPUs=48000,
            TotalSlots=48000,
            Homogeneous="false",
            ServiceID=service_id,
        )

    def _add_computing_endpoint(self, host: str, interface: str, path: str) -> str:
        return self._add_endpoint(
            "ComputingEndpoint",
            host,
            interface,
            f"https://{host}:443/{path}",
            Staging="staginginout",
            JobDescription=["ogf:jsdl:1.0", "nordugrid:xrsl"],
        )

    def _add_execution_environment(self, resource_id: str, manager_id: str) -> str:
        self._add_entity(
            "ExecutionEnvironment",
            resource_id,
            Platform="amd64",
            TotalInstances=125,
            PhysicalCPUs=2,
            LogicalCPUs=128,
            MainMemorySize=self._config_rng.choice([128000, 256000, 512000]),
            OSFamily="linux",
            OSName=self._config_rng.choice(["almalinux", "debian", "ubuntu"]),
            ConnectivityIn="false",
            ConnectivityOut="true",
            ManagerID=manager_id,
        )
        score = self._config_rng.randrange(80, 200) / 8
        self._add_entity(
            "Benchmark", f"{resource_id}/benchmark", Type="hep-spec06", Value=score, ResourceID=resource_id
        )
        return resource_id

    def _add_application(self, service_id: str, index: int, manager_id: str, resource_ids: list[str]) -> None:
        name = _APPLICATIONS[index % len(_APPLICATIONS)]
        major_version = index // len(_APPLICATIONS) + 1
        version = f"{major_version}.{self._config_rng.randrange(10)}"
        self._add_entity(
            "ApplicationEnvironment",
            f"{service_id}/app/{name}-{version}",
            AppName=name,
            AppVersion=version,
            State="installedverified",
            ManagerID=manager_id,
            ResourceID=resource_ids,
        )

    def _add_computing_share(
        self, service_id: str, queue: _Queue, endpoint_ids: list[str], resource_ids: list[str]
    ) -> str:
        max_wall_seconds = 14400 if queue.name == "short" else self._config_rng.choice([86400, 172800, 345600])
        share_name = f"{queue.name}_{queue.vo}"
        share_id = self._add_entity(
            "ComputingShare",
            f"{service_id}/share/{share_name}",
            Name=share_name,
            CreationTime=self._creation_time,
            MappingQueue=queue.name,
            MaxWallTime=max_wall_seconds,
            DefaultWallTime=3600,
            MaxCPUTime=max_wall_seconds * 8,
            MaxRunningJobs=4000,
            MaxSlotsPerJob=self._config_rng.choice([1, 8, 128]),
            MaxMainMemory=self._config_rng.choice([4000, 16000, 64000]),
            SchedulingPolicy="fairshare",
            Preemption="false",
            ServingState="production",
            **_build_job_counts(queue.running_count, queue.waiting_count),
            EstimatedAverageWaitingTime=queue.waiting_count * 7,
            FreeSlots=self._counter_rng.randrange(500),
            UsedSlots=queue.running_count,
            ServiceID=service_id,
            EndpointID=endpoint_ids,
            ResourceID=resource_ids,
        )
        self._add_policy("MappingPolicy", "ShareID", share_id, [queue.vo])
        return share_id

    def _add_activity(self, service_id: str, index: int, share_id: str, endpoint_id: str) -> None:
        self._add_entity(
            "ComputingActivity",
            f"{service_id}/job/{index}",
            Name=f"job-{index}",
            CreationTime=self._creation_time,
            Type="single",
            LocalIDFromManager=index,
            State=self._counter_rng.choice(["bes:pending", "bes:running"]),
            Owner=f"/DC=org/DC=example/CN=user{index % 97}",
            RequestedSlots=8,
            SubmissionTime="2026-12-31T22:00:00Z",
            ShareID=share_id,
            EndpointID=endpoint_id,
        )


class UniqueValueSite(Site):
    """A site in which only links, class names and enumerations repeat, and every entity changes at each tick."""

    @override
    def _transform_attributes(self, attributes: _Attributes) -> _Attributes:
        serial = self._index * 300 + len(self._sections)
        creation_time = datetime(2020, 1, 1) + timedelta(days=30 * self._tick, seconds=serial)
        for name, value in attributes.items():
            if name in _FREE_TEXT_ATTRIBUTES:
                attributes[name] = f"{value}-{serial}"
            elif name in ("TotalJobs", "TotalSize"):
                # Validation checks that each of these is the sum of two attributes, which both grow by `serial`.
                attributes[name] = value + 2 * serial
            elif isinstance(value, int):
                attributes[name] = value + serial
        return attributes | {"CreationTime": f"{creation_time:%FT%T}Z", "OtherInfo": f"serial={serial}"}


class LongValueSite(Site):
    """A site in which each entity has 1,000 characters of text that needs escaping, and the AdminDomain 100,000."""

    @override
    def _transform_attributes(self, attributes: _Attributes) -> _Attributes:
        length = 1000 if self._sections else 100_000
        text = _TEXT_NEEDING_ESCAPES * (length // len(_TEXT_NEEDING_ESCAPES))
        return attributes | {"OtherInfo": f"{text}{self.name}/{len(self._sections)}"}


class IrregularSite(Site):
    """A site in which the set and the order of attributes vary, and each value of an open enumeration is unique."""

    @override
    def _transform_attributes(self, attributes: _Attributes) -> _Attributes:
        rng = random.Random(f"{self.name}/{len(self._sections)}")
        attributes[f"Extension.Key{rng.randrange(1000)}"] = "value"
        for name in _OPEN_ENUMERATION_ATTRIBUTES.intersection(attributes):
            attributes[name] = f"{attributes[name]}{self._index}x{len(self._sections)}"
        pairs = [
            (name, value)
            for name, value in attributes.items()
            if not name.startswith(_OPTIONAL_ATTRIBUTE_PREFIXES) or rng.random() < 0.7
        ]
        return dict(rng.sample(pairs, len(pairs)))
