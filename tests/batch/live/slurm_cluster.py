"""Run Slurm with slurmdbd in a sandbox, and ask it whether it would run jobs."""

import math
import re
import shlex

from tests.batch.live.sandbox import GROUPS_BY_USER, HOST_NAME
from tests.batch.live.verdicts import USERS_BY_VO
from tests.support.system import require_program

NODE_NAMES = ("n1", "n2", "n3", "n4", "n5")
_PROGRAMS = ("scontrol", "squeue", "sacctmgr")
_DATABASE_CONFIG = f"""
AuthType=auth/none
DbdHost={HOST_NAME}
SlurmUser=root
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
LogFile=/tmp/slurmdbd.log
PidFile=/tmp/slurmdbd.pid
"""
_COMMON_CONFIG = f"""
ClusterName=test
SlurmctldHost={HOST_NAME}(127.0.0.1)
AuthType=auth/none
CredType=cred/none
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/pgid
StateSaveLocation=/tmp/state
SlurmctldLogFile=/tmp/slurmctld.log
SlurmctldPidFile=/tmp/slurmctld.pid
SlurmdSpoolDir=/tmp/spool-%n
SlurmdPidFile=/tmp/%n.pid
SlurmdLogFile=/tmp/%n.log
SlurmdParameters=config_overrides
SelectType=select/cons_tres
EnforcePartLimits=ALL
SchedulerParameters=sched_min_interval=0,batch_sched_delay=0
GresTypes=gpu,shard
SuspendProgram=/bin/true
ResumeProgram=/bin/true
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost={HOST_NAME}
"""
_SHELL_FUNCTIONS = """
wait_until() {
    for ((attempt = 0; attempt < 3000; attempt++)); do eval "$1" >/dev/null 2>&1 && return; sleep 0.02; done
    echo "timed out: $1" >&2; tail /tmp/*.log >&2; exit 1
}
cancel_jobs() { scancel "$@"; wait_until "! squeue -ah $* | grep -q ."; }
"""


def _format_user_prefix(user):
    return f"setpriv --reuid={user} --regid={GROUPS_BY_USER[user][0]} --init-groups"


def format_job_options(job):
    """Return the options with which ARC submits the `JobRequest` `job`."""
    wall_minutes = job.wall_minutes or (job.cpu_minutes and math.ceil(job.cpu_minutes / job.count))
    values = {
        "ntasks": job.count,
        "ntasks-per-node": job.count_per_node,
        "time": wall_minutes,
        "mem-per-cpu": job.memory_mib,
    }
    return " ".join(f"--{name}={value}" for name, value in values.items() if value)


class SlurmCluster:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        sandbox.environment["SLURM_CONF"] = "/etc/slurm/slurm.conf"
        sandbox.write("/etc/slurm/slurmdbd.conf", _DATABASE_CONFIG, mode=0o600)
        sandbox.write("/etc/slurm/slurm.conf", _COMMON_CONFIG)
        self.version = sandbox.run_script("sinfo --version").stdout.split()[1]
        if self.version >= "23":
            sandbox.write("/etc/slurm/cgroup.conf", "CgroupPlugin=disabled\n")
        # MariaDB names its temporary files by process ID, which is not unique across sandboxes.
        directory = sandbox.mount_point.parent
        options = f"--no-defaults --user=root --datadir={directory}/db --tmpdir={directory} --innodb-log-file-size=8M"
        sandbox.run_outer_command(
            "sh",
            "-ec",
            f"""{require_program("mariadb-install-db")} {options} --skip-test-db
            {require_program("mariadbd")} {options} --socket=@database --skip-grant-tables >/dev/null 2>&1 &""",
        )
        self.run_script("""
            mkdir /tmp/state
            wait_until ': </dev/tcp/127.0.0.1/3306'
            slurmdbd
            wait_until 'sacctmgr --immediate add cluster test'
        """)

    def run_script(self, script):
        return self.sandbox.run_script(f"{_SHELL_FUNCTIONS}\n{script}").stdout

    def configure(self, nodes, settings, accounting_commands=(), gres=""):
        """Start an empty cluster with `nodes`, which maps names to hardware, and the further lines `settings`."""
        self.run_script("""
            [ -f /tmp/slurmctld.pid ] || exit 0
            for user in $(squeue -aho %u | sort -u); do cancel_jobs -u $user; done
            # slurmdbd keeps an association as long as it believes that one of its jobs runs.
            wait_until '[ -z "$(sacct -anX -s R,PD -S now -E now)" ]'
            kill -KILL $(cat /tmp/slurmctld.pid /tmp/n?.pid)
            wait_until '! pgrep -x "slurmd|slurmctld"'
            rm -rf /tmp/slurmctld.pid /tmp/n?.pid /tmp/state/* /tmp/spool-*
        """)
        node_lines = [
            f"NodeName={name} NodeHostname={HOST_NAME} NodeAddr=127.0.0.1 Port={port} {hardware}"
            for port, (name, hardware) in enumerate(nodes.items(), 7001)
        ]
        self.sandbox.write("/etc/slurm/slurm.conf", "\n".join([_COMMON_CONFIG, *node_lines, *settings, ""]))
        self.sandbox.write("/etc/slurm/gres.conf", gres)
        daemon_names = [name for name, hardware in nodes.items() if "CLOUD" not in hardware]
        commands = shlex.quote("".join(f"{command}\n" for command in accounting_commands))
        self.run_script(f"""
            set -e
            sacctmgr --immediate delete user {",".join(GROUPS_BY_USER)} >/dev/null || true
            for account in $(sacctmgr -nP show account format=account | grep -vx root | sort -r); do
                sacctmgr --immediate delete account $account >/dev/null || true
            done
            printf %s {commands} | sacctmgr --immediate >/dev/null
            slurmctld -c -i
            wait_until sinfo
            for name in {" ".join(daemon_names)}; do slurmd -N $name; done
            wait_until '[ $(sinfo -ahN -t idle -o "%N %t" | grep idle$ | sort -u | wc -l) = {len(daemon_names)} ]'
        """)

    def publish(self, *options, programs=_PROGRAMS):
        """Run the provider with each VO as the pattern for its account."""
        endpoint_option = f"--endpoints=arc=https://{HOST_NAME}.example.org/arex"
        vo_options = [f"--vos={vo}" for vo in USERS_BY_VO]
        return self.sandbox.run_provider("slurm", programs, endpoint_option, *vo_options, *options)

    def run_as(self, user, command):
        return self.run_script(f"{_format_user_prefix(user)} {command}")

    def get_verdicts(self, jobs, partitions):
        """Return, for each of `jobs`, True or Slurm's message by partition.

        `sbatch --test-only` ignores most limits of QOS and associations, which leave a job pending.
        Slurm must therefore also grant the job at once.
        """
        lines = []
        for job in jobs:
            prefix = _format_user_prefix(USERS_BY_VO[job.vo])
            for partition in partitions:
                options = f"--partition={partition} {format_job_options(job)}"
                lines.append(f"""
                    {prefix} sbatch --test-only {options} --wrap=true 2>&1 &&
                        {prefix} salloc --no-shell --immediate -J verdict {options} 2>&1 && cancel_jobs -n verdict
                    echo status=$?""")
        results = iter(re.findall(r"(?s)(.*?)status=(\d+)\n", self.run_script("\n".join(lines))))
        verdicts = []
        for _ in jobs:
            job_results = zip(partitions, results)
            verdicts.append({name: status == "0" or " ".join(text.split()) for name, (text, status) in job_results})
        return verdicts

    def fill_partition(self, user, partition):
        """Start single-task jobs until Slurm starts no more, and return the number of CPUs that they get."""
        command = f"{_format_user_prefix(user)} salloc --no-shell --immediate -J fill -p {partition} -n 1"
        cpu_counts = self.run_script(f"""
            while {command} 2>/dev/null; do :; done
            squeue -ah -n fill -t R -o %C
            cancel_jobs -n fill
        """)
        return sum(map(int, cpu_counts.split()))
