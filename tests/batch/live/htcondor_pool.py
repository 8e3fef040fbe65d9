"""An HTCondor pool in the sandbox, with two schedds and one machine."""

import json
from pathlib import Path

from tests.batch.live.verdicts import USERS_BY_VO
from tests.batch.support import ARC_OPTION

PROGRAMS = ("condor_status", "condor_q", "condor_config_val", "condor_userprio", "condor_qusers")
VO_OPTIONS = [f"--vos={vo}={pattern}" for vo, user in USERS_BY_VO.items() for pattern in (user, f"group_{vo}")]
_BASE_CONFIG = """
RELEASE_DIR = /usr
LIBEXEC = /usr/libexec/condor
LOCAL_DIR = /var/pool
RUN = $(LOCAL_DIR)/run
LOCK = $(LOCAL_DIR)/lock
LOCAL_CONFIG_DIR =
LOCAL_CONFIG_FILE = /etc/condor/slots /etc/condor/policy
CONDOR_HOST = 127.0.0.1
NETWORK_INTERFACE = 127.0.0.1
BIND_ALL_INTERFACES = false
ENABLE_IPV6 = false
USE_SHARED_PORT = false
MAIL = /bin/true
ENABLE_KERNEL_TUNING = false
BASE_CGROUP =
MOUNT_UNDER_SCRATCH =
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
ALLOW_READ = 127.0.0.1
ALLOW_WRITE = 127.0.0.1
ALLOW_DAEMON = 127.0.0.1
ALLOW_NEGOTIATOR = 127.0.0.1
ALLOW_ADMINISTRATOR = 127.0.0.1
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD SCHEDD2
DC_DAEMON_LIST = + SCHEDD2
SCHEDD2 = $(SCHEDD)
SCHEDD2_ARGS = -f -local-name schedd2
SCHEDD2.SCHEDD_NAME = second
SCHEDD2.SPOOL = $(LOCAL_DIR)/spool2
SCHEDD2.SCHEDD_LOG = $(LOG)/Sched2Log
SCHEDD2.SCHEDD_ADDRESS_FILE = $(LOCAL_DIR)/spool2/.schedd_address
SCHEDD2.SCHEDD_DAEMON_AD_FILE = $(LOCAL_DIR)/spool2/.schedd_classad
RUNBENCHMARKS = false
ENABLE_URL_TRANSFERS = false
SINGULARITY =
JAVA =
NEGOTIATOR_INTERVAL = 1
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_MIN_INTERVAL = 1
NEGOTIATOR_UPDATE_AFTER_CYCLE = true
UPDATE_INTERVAL = 1
SCHEDD_INTERVAL = 1
SCHEDD_MIN_INTERVAL = 1
CLAIM_WORKLIFE = 0
# The jobs have no proxy, and state their VO themselves.
SYSTEM_SECURE_JOB_ATTRS = AuthTokenId
STARTD_ATTRS = Generation
SCHEDD_ATTRS = Generation
NEGOTIATOR_ATTRS = Generation
"""
_WAIT_FUNCTION = """
set -e
wait_until() {
    for _ in $(seq 300); do eval "$1" 2>/dev/null && return; sleep 0.2; done
    echo "timed out: $1" >&2
    condor_status >&2
    condor_q -global -allusers -nobatch >&2
    return 1
}
"""


def describe_job(vo, **commands):
    """Return the submit description of a job of `vo` that runs until it is removed."""
    return {
        "executable": "/bin/sleep",
        "arguments": "infinity",
        "transfer_executable": "false",
        "requirements": "NumJobStarts == 0",
        "accounting_group": f"group_{vo}",
        "My.x509UserProxyVOName": f'"{vo}"',
        **{name: str(value) for name, value in commands.items() if value is not None},
    }


def call_oracle(sandbox, function_name, argument, user="root"):
    sandbox.write("/opt/oracle.py", Path(__file__).with_name("htcondor_oracle.py").read_text())
    script = f"python3 /opt/oracle.py {function_name} <<'END'\n{json.dumps(argument)}\nEND"
    return json.loads(sandbox.run_script(script, user).stdout)


class Pool:
    """`slot_config` defines `slot_count` static and partitionable slots."""

    def __init__(self, sandbox, slot_config, slot_count):
        self.sandbox = sandbox
        self._slot_count = slot_count
        self._generation = 0
        sandbox.write("/etc/condor/condor_config", _BASE_CONFIG)
        sandbox.write("/etc/condor/slots", slot_config)
        self._apply_policy(
            "",
            """
            mkdir -p /var/pool/{log,spool,spool2,execute,run,lock}
            chown -R condor /var/pool
            condor_master </dev/null >/dev/null 2>&1
            """,
        )

    def run_script(self, script, user="root"):
        """Return the output of `script`, which may call `wait_until COMMAND`."""
        return self.sandbox.run_script(_WAIT_FUNCTION + script, user).stdout

    def _apply_policy(self, policy, command):
        self._generation += 1
        self.sandbox.write("/etc/condor/policy", f"{policy}\nGeneration = {self._generation}\n")
        constraint = f'Generation == {self._generation} && member(MyType, {{"Machine", "Scheduler", "Negotiator"}})'
        self.run_script(
            f"""
            {command}
            count_ads() {{ condor_status -any -constraint '{constraint} && DynamicSlot =!= true' -af Name | wc -l; }}
            wait_until '[ $(count_ads) = {self._slot_count + 3} ]'
            """
        )

    def configure(self, policy):
        """Remove all jobs, replace the previous `policy`, and wait until all daemons advertise the new one."""
        self._apply_policy(
            policy,
            """
            for address in $(condor_status -schedd -af MyAddress); do
                condor_rm -addr "$address" -constraint true >/dev/null 2>&1 || true
            done
            wait_until '[ -z "$(condor_q -global -allusers -af ProcId | grep -v empty)" ]'
            wait_until '[ -z "$(condor_status -constraint "State != \\"Unclaimed\\"" -af Name)" ]'
            condor_reconfig >/dev/null
            """,
        )

    def submit(self, vo, job_count=1, schedd="head", **commands):
        lines = "".join(f"{name} = {value}\n" for name, value in describe_job(vo, **commands).items())
        # With -global, condor_q skips a schedd until it has told the collector that it has jobs.
        script = f"""
            get_attribute() {{ condor_status -schedd -constraint 'Name == "{schedd}"' -af "$1"; }}
            condor_submit -addr "$(get_attribute MyAddress)" <<'END'\n{lines}queue {job_count}\nEND
            wait_until '[ $(get_attribute TotalJobAds) -gt 0 ]'
        """
        self.run_script(script, USERS_BY_VO[vo])

    def count_running_jobs(self, min_count):
        """Wait until `min_count` jobs run and a later negotiation cycle has matched none. Return how many run."""
        script = f"""
            count_jobs() {{ condor_q -global -allusers -constraint 'JobStatus == 2' -af ProcId | grep -c '^[0-9]'; }}
            count_slots() {{ condor_status -constraint 'Activity == "Busy"' -af Name | wc -l; }}
            wait_until '[ $(count_jobs) -ge {min_count} ]'
            idle_cycle="LastNegotiationCycleTime0 > $(date +%s) && LastNegotiationCycleMatches0 == 0"
            wait_until '[ $(condor_status -negotiator -af "$idle_cycle") = true -a $(count_jobs) = $(count_slots) ]'
            count_slots
        """
        return int(self.run_script(script))

    def publish(self, *options):
        return self.sandbox.run_provider("htcondor", PROGRAMS, ARC_OPTION, *VO_OPTIONS, *options)
