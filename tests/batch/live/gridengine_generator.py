"""Generate configurations of Grid Engine, and jobs with values at and just past their limits."""

from tests.batch.live.gridengine_cluster import (
    ACCESS_LISTS,
    PARALLEL_ENVIRONMENTS,
    PROJECTS,
    QUEUES,
    REPORTING_HOSTS,
    UNKNOWN_HOST,
    ClusterConfiguration,
)
from tests.batch.live.verdicts import USERS_BY_VO, JobRequest

_MINUTES = (30, 60, 120)
_SLOT_MEBIBYTES = (100, 200, 400)
_HOST_MEBIBYTES = (400, 600, 1200)
_MEMBERS = ("alice", "adam", "carol", "laura", "@atlas", "@cms", "@lhcb", "@hep")
_HOST_REFERENCES = ("@a", "@b", "@c", "n1", "n3", "n5")
_QUOTA_FILTERS = frozendict(
    users=("*", "{*}", "alice", "{@list1}", "@list2", "!carol", "a*", "{*,!@list1}"),
    projects=("*", "{*}", "project1", "!*", "!project2"),
    pes=("pe1", "{*}", "!*"),
    queues=("q1", "{*}", "q2,q3", "!q1"),
    hosts=("{*}", "{@a}", "@b", "@c", "n1", "!@a", "{@every,!n3}"),
)


class Generator:
    def __init__(self, rng):
        self._rng = rng

    def _select(self, probability, **factories):
        """Return the result of each of `factories` with `probability`."""
        return {key: create() for key, create in factories.items() if self._rng.random() < probability}

    def _create_time(self):
        return self._rng.choice(_MINUTES) * 60

    def _create_slot_memory(self):
        return f"{self._rng.choice(_SLOT_MEBIBYTES)}{self._rng.choice('MMMm')}"

    def _create_access_rule(self, probability, *, has_projects=True):
        rng = self._rng
        lists = rng.sample(ACCESS_LISTS, len(ACCESS_LISTS))
        projects = rng.sample(PROJECTS, len(PROJECTS))
        # The qmaster refuses a name that is both allowed and denied.
        rule = self._select(probability, user_lists=lambda: " ".join(lists[1:]), xuser_lists=lambda: lists[0])
        if has_projects:
            rule |= self._select(probability / 2, projects=lambda: projects[0], xprojects=lambda: projects[1])
        return rule

    def _create_complex_values(self, probability, scale=1):
        rng = self._rng
        values = self._select(
            probability,
            h_vmem=lambda: f"{rng.choice(_HOST_MEBIBYTES) * scale}{rng.choice('MMMm')}",
            scratch=lambda: f"{rng.randint(2, 5) * scale}G",
        )
        values |= self._select(probability / 3, gpu=lambda: rng.randint(1, 2))
        return [f"{name}={value}" for name, value in values.items()]

    def _create_host(self, probability, scale):
        values = self._create_complex_values(probability, scale)
        if self._rng.random() < probability:
            values.append(f"slots={self._rng.randint(2, 5) * scale}")
        if self._rng.random() < probability / 5:
            values.append(f"h_rt={self._create_time()}")
        return {"complex_values": ",".join(values), **self._create_access_rule(probability / 6)}

    def _create_queue_attributes(self, probability):
        rng = self._rng
        return {
            **self._select(probability, h_rt=self._create_time, h_vmem=self._create_slot_memory),
            **self._select(probability / 2, s_rt=self._create_time, h_cpu=self._create_time),
            **self._select(probability / 4, s_cpu=self._create_time, s_vmem=self._create_slot_memory),
            **self._select(probability / 5, h_rss=self._create_slot_memory, qtype=lambda: "INTERACTIVE"),
            **self._select(probability / 8, calendar=lambda: rng.choice(["always_off", "always_suspended"])),
            **self._select(
                probability / 2, complex_values=lambda: ",".join(self._create_complex_values(0.7)) or "NONE"
            ),
            **self._select(
                probability * 1.8,
                slots=lambda: rng.choice([0, 1, 2, 3, 4, 4, 6, 6]),
                pe_list=lambda: " ".join(rng.sample(PARALLEL_ENVIRONMENTS, rng.randint(1, 2))),
            ),
            **self._create_access_rule(probability / 4),
        }

    def _create_queue(self):
        rng = self._rng
        attributes = self._create_queue_attributes(0.5)
        for reference in rng.sample(_HOST_REFERENCES, rng.randint(0, 3)):
            for key, value in self._create_queue_attributes(0.3).items():
                default = {"slots": 4, "qtype": "BATCH"}.get(key, "INFINITY" if key[1] == "_" else "NONE")
                attributes[key] = f"{attributes.get(key, default)},[{reference}={value}]"
        host_list = rng.choice(["@every", "@every", f"@every {UNKNOWN_HOST}", "@b", "@c n1"])
        return {"hostlist": host_list, "seq_no": rng.randrange(3), **attributes}

    def _create_quota_rule(self):
        rng = self._rng
        filters = {kind: rng.choice(values) for kind, values in _QUOTA_FILTERS.items() if rng.random() < 0.35}
        is_per_host = filters.get("hosts", "").startswith("{")
        slots = rng.choice([2, 3, "$num_proc", "$m_socket*3"] if is_per_host else [0, 3, 5, 8, 12])
        limits = self._select(0.25, h_vmem=lambda: f"{rng.choice(_HOST_MEBIBYTES)}M")
        limits |= self._select(0.15, h_rt=self._create_time, scratch=lambda: "6G")
        if not limits or rng.random() < 0.5:
            limits["slots"] = slots
        filter_text = "".join(f"{kind} {patterns} " for kind, patterns in filters.items())
        return f"{filter_text}to {','.join(f'{name}={value}' for name, value in limits.items())}"

    def _create_complexes(self):
        rng = self._rng

        def choose_requestable():
            return "FORCED" if rng.random() < 0.12 else "YES"

        # A forced resource cannot have a default.
        memory_options = rng.choice(
            [f"{choose_requestable()} NO 0", f"{choose_requestable()} YES 0", "YES YES 50M", "YES YES 90M"]
        )
        return {
            "h_vmem": f"MEMORY <= {memory_options}",
            "h_rt": f"TIME <= {choose_requestable()} NO 0:0:0",
            "h_cpu": f"TIME <= {'FORCED' if rng.random() < 0.05 else 'YES'} NO 0:0:0",
            "scratch": f"MEMORY <= YES YES {rng.choice(['0', '1G'])}",
            "gpu": f"INT <= {rng.choice(['YES', 'FORCED'])} {rng.choice(['YES', 'JOB'])} 0",
        }

    def create_configuration(self):
        rng = self._rng
        hosts = {name: self._create_host(0.4, 1) for name in REPORTING_HOSTS}
        environments = {
            name: {
                "slots": rng.choice([4, 7, 999, 999]),
                "allocation_rule": rng.choice(["$fill_up", "$round_robin", "$fill_up", "$pe_slots", 1, 2, 3]),
                **self._create_access_rule(0.15, has_projects=False),
            }
            for name in PARALLEL_ENVIRONMENTS
        }
        project_rules = {name: self._create_access_rule(0.1, has_projects=False) for name in PROJECTS}
        queues = {name: self._create_queue() for name in QUEUES}
        return ClusterConfiguration(
            queues=queues,
            hosts=hosts | {"global": self._create_host(0.15, 3)},
            parallel_environments=environments,
            projects={
                name: {"acl": rule.get("user_lists", "NONE"), "xacl": rule.get("xuser_lists", "NONE")}
                for name, rule in project_rules.items()
            },
            members_by_list={name: rng.sample(_MEMBERS, rng.randint(1, 3)) for name in ACCESS_LISTS},
            projects_by_user={user: rng.choice([*PROJECTS, "NONE"]) for user in USERS_BY_VO.values()},
            complexes=self._create_complexes(),
            settings=self._create_access_rule(0.05) | self._select(0.05, enforce_project=lambda: "true"),
            scheduler_settings=self._select(0.15, maxujobs=lambda: rng.randint(3, 8)),
            quota_sets=[
                [self._create_quota_rule() for _ in range(rng.randint(1, 3))] for _ in range(rng.choice([0, 1, 1, 2]))
            ],
            qmod_arguments=[
                f"{rng.choice(['-d', '-sq'])} '{name}@{rng.choice(REPORTING_HOSTS)}' || true"
                for name in QUEUES
                if rng.random() < 0.3
            ],
        )

    def create_job(self):
        rng = self._rng
        count = rng.choice([1, 1, 1, 1, 2, 2, 3, 4, rng.randint(2, 9), rng.randint(2, 21)])

        def choose_near(limits, probability):
            return (
                rng.choice([*limits, min(limits) // 2]) + (rng.random() < 0.3) if rng.random() < probability else None
            )

        memory_limits = [*_SLOT_MEBIBYTES, *(size // min(count, 6) for size in _HOST_MEBIBYTES[:2]), 95, 190]
        cpu_minutes = choose_near(_MINUTES, 0.25)
        return JobRequest(
            rng.choice(list(USERS_BY_VO)),
            count,
            wall_minutes=choose_near(_MINUTES, 0.55),
            cpu_minutes=cpu_minutes and cpu_minutes * count,
            memory_mib=choose_near(memory_limits, 0.55),
        )
