"""Run Grid Engine in the sandbox. Its execution hosts are simulated: they report the load of one real execd."""

import shlex
from dataclasses import dataclass, field

from tests.batch.live.sandbox import HOST_NAME
from tests.support.system import wait_until

REPORTING_HOSTS = ("n1", "n2", "n3", "n4", "n5")
UNKNOWN_HOST = "n6"
"""It never reports, so its queue instances are in the state u."""
HOST_GROUPS = frozendict({"@a": "n1 n2", "@b": "@a n3", "@c": "n4 n5", "@every": "@b @c"})
QUEUES = ("q1", "q2", "q3")
PARALLEL_ENVIRONMENTS = ("pe1", "pe2")
ACCESS_LISTS = ("list1", "list2", "department1")
PROJECTS = ("project1", "project2")
USERS = ("alice", "adam", "carol", "laura")

_CELL_DIRECTORY = "/var/lib/gridengine/default/common"
_PROGRAMS = ("qconf", "qhost", "qrstat", "qstat")
_NO_ACCESS_RULE = frozendict.fromkeys(("user_lists", "xuser_lists", "projects", "xprojects"), "NONE")
_DEFAULT_HOST = _NO_ACCESS_RULE | dict.fromkeys(("load_scaling", "usage_scaling", "report_variables"), "NONE")
_DEFAULT_ENVIRONMENT = frozendict(
    **dict.fromkeys(("user_lists", "xuser_lists", "start_proc_args", "stop_proc_args", "qsort_args"), "NONE"),
    slots=999,
    allocation_rule="$fill_up",
    control_slaves="FALSE",
    job_is_first_task="TRUE",
    urgency_slots="min",
    accounting_summary="FALSE",
)
_DEFAULT_COMPLEXES = frozendict(
    load_report_host="STRING == YES NO NONE",
    gpu="INT <= YES YES 0",
    scratch="MEMORY <= YES YES 0",
    exclusive="BOOL EXCL YES YES 0",
)
_CALENDARS = frozendict(always_off="off", always_suspended="suspended")


@dataclass
class ClusterConfiguration:
    """The attributes that differ from the defaults, by the name of their object."""

    queues: dict = field(default_factory=dict)
    hosts: dict = field(default_factory=dict)
    parallel_environments: dict = field(default_factory=dict)
    projects: dict = field(default_factory=dict)
    members_by_list: dict = field(default_factory=dict)
    projects_by_user: dict = field(default_factory=dict)
    complexes: dict = field(default_factory=dict)
    """The type, relation, requestable, consumable and default of each resource."""
    settings: dict = field(default_factory=dict)
    scheduler_settings: dict = field(default_factory=dict)
    quota_sets: list = field(default_factory=list)
    """Each is a list of rules."""
    qmod_arguments: list = field(default_factory=list)


def _parse_settings(text):
    return dict(line.split(maxsplit=1) for line in text.splitlines() if line and not line.startswith("#"))


def _format_settings(settings):
    return "".join(f"{key} {value}\n" for key, value in settings.items())


def _format_qconf(option, text, file_name="object"):
    return f"printf %s {shlex.quote(text)} >{file_name}; qconf {option} {file_name}"


class GridEngine:
    def __init__(self, sandbox):
        self._sandbox = sandbox
        # The programs in /usr/bin are slow wrappers of these.
        sandbox.environment.update(
            PATH="/usr/lib/gridengine:/usr/sbin:/usr/bin",
            SGE_ROOT="/var/lib/gridengine",
            SGE_CELL="default",
            SGE_QMASTER_PORT="6444",
            SGE_EXECD_PORT="6445",
        )
        addresses = "".join(f"127.0.1.{name[1:]} {name}\n" for name in (*REPORTING_HOSTS, UNKNOWN_HOST))
        self.run(f"printf '{addresses}' >>/etc/hosts; echo {HOST_NAME} >{_CELL_DIRECTORY}/act_qmaster")
        self.run("sge_qmaster </dev/null >/dev/null 2>&1")
        wait_until(lambda: HOST_NAME in self.run("qconf -sh || true"))
        self._settings, self._scheduler_settings, self._queue, self._complexes = (
            _parse_settings(self.run(f"SGE_SINGLE_LINE=1 qconf {option}"))
            for option in ("-sconf", "-ssconf", "-sq", "-sc")
        )
        self._settings |= {"qmaster_params": "SIMULATE_EXECDS=true", "load_report_time": 1}
        self._scheduler_settings |= {"job_load_adjustments": "NONE", "schedd_job_info": "false"}
        self._queue |= {"hostlist": "NONE", "load_thresholds": "NONE", "pe_list": "NONE", "slots": 4}
        self.run(f"qconf -as {HOST_NAME}", *self._list_commands(ClusterConfiguration(), "-A"))
        self.run("sge_execd </dev/null >/dev/null 2>&1")
        wait_until(lambda: self.run("qhost").count("lx-") > len(REPORTING_HOSTS))

    def run(self, *commands, user="root"):
        """Run `commands`, assert that all succeed, and return their output."""
        return self._sandbox.run_script("\n".join(["set -e", *commands]), user).stdout

    def _list_commands(self, configuration, action):
        """Return the commands that add (-A) or modify (-M) every object."""
        complexes = {name: f"{name} {text} 0" for name, text in (_DEFAULT_COMPLEXES | configuration.complexes).items()}
        commands = [_format_qconf("-Mc", _format_settings(self._complexes | complexes))]

        def add_object(option, settings):
            commands.append(_format_qconf(option, _format_settings(settings)))

        for name in ACCESS_LISTS:
            list_type = "ACL DEPT" if name.startswith("department") else "ACL"
            entries = ",".join(configuration.members_by_list.get(name, ["NONE"]))
            add_object(f"{action}u", {"name": name, "type": list_type, "fshare": 0, "oticket": 0, "entries": entries})
        for name in PROJECTS:
            settings = {"name": name, "oticket": 0, "fshare": 0, "acl": "NONE", "xacl": "NONE"}
            add_object(f"{action}prj", settings | configuration.projects.get(name, {}))
        for name in USERS:
            project = configuration.projects_by_user.get(name, "NONE")
            settings = {"name": name, "oticket": 0, "fshare": 0, "delete_time": 0, "default_project": project}
            add_object(f"{action}user", settings)
        for name in PARALLEL_ENVIRONMENTS:
            settings = {"pe_name": name, **_DEFAULT_ENVIRONMENT, **configuration.parallel_environments.get(name, {})}
            add_object(f"{action}p", settings)
        for name in (*REPORTING_HOSTS, UNKNOWN_HOST, "global"):
            settings = {"hostname": name, **_DEFAULT_HOST, **configuration.hosts.get(name, {})}
            values = [settings.get("complex_values"), name in REPORTING_HOSTS and f"load_report_host={HOST_NAME}"]
            settings["complex_values"] = ",".join(filter(None, values)) or "NONE"
            add_object("-Me" if name == "global" else f"{action}e", settings)
        if action == "-A":
            for name, members in HOST_GROUPS.items():
                add_object("-Ahgrp", {"group_name": name, "hostlist": members})
            for name, state in _CALENDARS.items():
                add_object("-Acal", {"calendar_name": name, "year": "NONE", "week": f"mon-sun={state}"})
        for name in QUEUES:
            add_object("-Aq", self._queue | {"qname": name})
        for name, settings in configuration.queues.items():
            add_object("-Mq", self._queue | {"qname": name, "hostlist": "@every", **settings})
        for index, rules in enumerate(configuration.quota_sets):
            limits = "".join(f"limit {rule}\n" for rule in rules)
            commands.append(_format_qconf("-Arqs", f"{{\nname set{index}\nenabled TRUE\n{limits}}}\n"))
        add_object("-Msconf", self._scheduler_settings | configuration.scheduler_settings)
        commands.append(_format_qconf("-Mconf", _format_settings(self._settings | configuration.settings), "global"))
        return commands + [f"qmod {arguments}" for arguments in configuration.qmod_arguments]

    def configure(self, configuration):
        """Delete all jobs, reservations, quotas and queues, and apply `configuration`."""
        self.delete_jobs("-u '*'")
        self.run(
            "qrdel -f -u '*' || true",
            "for name in $(qconf -srqsl); do qconf -drqs $name; done",
            "for name in $(qconf -sql); do qconf -rattr queue subordinate_list NONE $name; done",
            "for name in $(qconf -sql); do qconf -dq $name; done",
            *self._list_commands(configuration, "-M"),
        )
        # New queue instances are in the state u until the next load report.
        command = "qselect -qs u || true"
        wait_until(lambda: all(name.endswith(UNKNOWN_HOST) for name in self.run(command).split()))

    def delete_jobs(self, selection):
        self.run(f"qdel -f {selection} || true")

    def submit(self, user, arguments):
        """Submit a job that runs for a day, and return its number."""
        output = self.run(f"qsub -terse -b y {arguments} sleep 86400 || true", user=user)
        return output.strip().partition(".")[0]

    def run_scheduler(self):
        """Return when the scheduler has dispatched all jobs that it can."""
        log_path = self._sandbox.root / _CELL_DIRECTORY.lstrip("/") / "schedd_runlog"
        # A run may have sent its orders after its last log entry, but before the next run.
        for _ in range(2):
            log_path.unlink(missing_ok=True)
            self.run("qconf -tsm")
            wait_until(lambda: log_path.exists() and "STOP-SCHEDULER-RUN" in log_path.read_text())

    def count_running_tasks(self, job_number):
        return sum(line.split()[0] == job_number for line in self.run("qstat -s r -u '*'").splitlines())

    def verify_jobs(self, submissions):
        """Return True or the reason for each pair of a user and arguments, as `qsub -w v` judges it."""
        submissions = list(submissions)
        outputs_by_user = {}
        for user in {user for user, _ in submissions}:
            commands = [
                f"qsub -w v -b y {text} true 2>&1 || true; echo ===" for name, text in submissions if name == user
            ]
            outputs_by_user[user] = iter(self.run(*commands, user=user).split("===\n"))
        outputs = [next(outputs_by_user[user]) for user, _ in submissions]
        reasons = ["; ".join(line for line in output.splitlines() if "(-q)" not in line) for output in outputs]
        return ["verification: found" in reason or reason for reason in reasons]

    def publish(self, *options):
        return self._sandbox.run_provider("gridengine", _PROGRAMS, *options)
