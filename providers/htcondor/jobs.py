"""Read the jobs of all schedds, with those that job factories have yet to materialize."""

from collections import Counter

from .._batch.cluster import Job, JobState
from .._batch.commands import CommandRunner
from .._batch.diagnostics import add_warning
from .._batch.records import get_active_state, parse_records
from .ads import ClassAd, get_number, get_text, iter_ads

QUEUE_NAME = "condor"
LIST_COMMAND = ("condor_q", "-global", "-allusers")
EMPTY_MESSAGE = "All queues are empty"
JOB_ATTRIBUTES = (
    "GlobalJobId,ClusterId,ProcId,JobStatus,JobUniverse,RequestCpus,CpusProvisioned,Owner,User,AcctGroup,"
    "AccountingGroup,x509UserProxyVOName,x509UserProxyFirstFQAN,JobBatchName,QDate,JobCurrentStartDate,"
    "AllowedJobDuration,AllowedExecuteDuration,JobTimeLimit,BatchRuntime,ConcurrencyLimits,DeferralTime,MaxHosts"
)
_FACTORY_ATTRIBUTES = f"{JOB_ATTRIBUTES},TotalSubmitProcs,JobMaterializeNextProcId,JobMaterializePaused"
_JOB_STATES = frozendict(
    {
        "1": JobState.WAITING,
        "2": JobState.RUNNING,
        "3": JobState.FINISHED,
        "4": JobState.FINISHED,
        "5": JobState.HELD,
        "6": JobState.RUNNING,
        "7": JobState.SUSPENDED,
    }
)
_EXTERNAL_UNIVERSES = (7, 9, 12)
"""The scheduler, grid and local universes, whose jobs run outside the pool."""
_PARALLEL_UNIVERSE = 11
_TIME_LIMIT_NAMES = ("allowedjobduration", "allowedexecuteduration", "jobtimelimit", "batchruntime")
_FINISHED_FACTORY_MODES = (2, 3)
"""The values of JobMaterializePaused for a factory that has no more items, or whose cluster was removed."""


def get_schedd_name(job_id: str) -> str:
    return job_id.rsplit("#", 2)[0]


def _has_cpu_expression(ad: ClassAd) -> bool:
    return type(ad.get("requestcpus")) is str


def _create_job(ad: ClassAd, job_id: str, state: JobState, cpu_count: int | None) -> Job:
    # An AccountingGroup ends with the user name, and an FQAN starts with the VO name.
    account = get_text(ad, "acctgroup") or get_text(ad, "accountinggroup").rsplit(".", 1)[0]
    vo = get_text(ad, "x509userproxyvoname") or get_text(ad, "x509userproxyfirstfqan").lstrip("/").partition("/")[0]
    host_count = get_number(ad, "maxhosts") or 1 if ad.get("jobuniverse") == _PARALLEL_UNIVERSE else 1
    return Job(
        job_id,
        state,
        QUEUE_NAME,
        (cpu_count or 1) * host_count,
        account=account,
        group=vo,
        user=get_text(ad, "owner", "user").partition("@")[0],
        name=get_text(ad, "jobbatchname"),
        submit_time=get_number(ad, "qdate"),
        start_time=get_number(ad, "jobcurrentstartdate"),
        time_limit_seconds=get_number(ad, *_TIME_LIMIT_NAMES),
    )


class JobTable:
    """`entries` has the jobs that need a slot, each with its ad."""

    def __init__(self, runner: CommandRunner) -> None:
        self._runner = runner
        self.owner_counts: Counter[tuple[str, str]] = Counter()
        """The number of all jobs in the queues, by schedd and owner."""
        self._cpu_counts: dict[str, int] | None = None
        # If one schedd is unreachable, condor_q prints the jobs of the others and may still exit with status 0.
        command = [*LIST_COMMAND, "-json", "-attributes", JOB_ATTRIBUTES]
        output = runner.run("jobs", *command, empty_message=EMPTY_MESSAGE, error_message="Failed to fetch ads")
        self.entries = parse_records("job", iter_ads(output), self._parse_job)
        command = [*LIST_COMMAND, "-factory", "-json", "-attributes", _FACTORY_ATTRIBUTES]
        output = runner.run_optional("factories", *command, description="job factories", empty_message=EMPTY_MESSAGE)
        self._factory_entries = parse_records("job factory", iter_ads(output), self._parse_factory)

    def _read_cpu_counts(self) -> dict[str, int]:
        """Let HTCondor evaluate each RequestCpus that is an expression, and return the results by GlobalJobId."""
        constraint = 'regexp("[^0-9]", unparse(RequestCpus))'
        command = (*LIST_COMMAND, "-constraint", constraint, "-af", "GlobalJobId", "int(RequestCpus)")
        output = self._runner.run_optional("requests", *command, description="RequestCpus", empty_message=EMPTY_MESSAGE)
        rows = (line.rpartition(" ") for line in output.splitlines())
        return {job_id: int(text) for job_id, _, text in rows if text.isdecimal()}

    def _get_cpu_count(self, ad: ClassAd, job_id: str) -> int | None:
        if not _has_cpu_expression(ad):
            return get_number(ad, "requestcpus")
        if self._cpu_counts is None:
            self._cpu_counts = self._read_cpu_counts()
        if job_id not in self._cpu_counts:
            add_warning("a job whose RequestCpus has no numeric value is counted with one slot")
        return self._cpu_counts.get(job_id)

    def _parse_job(self, ad: ClassAd) -> tuple[Job, ClassAd] | None:
        status = str(int(ad["jobstatus"]))
        job_id = get_text(ad, "globaljobid") or f"{int(ad['clusterid'])}.{int(ad['procid'])}"
        self.owner_counts[get_schedd_name(job_id), get_text(ad, "owner")] += 1
        state = None if ad.get("jobuniverse") in _EXTERNAL_UNIVERSES else get_active_state(_JOB_STATES, status)
        if not state:
            return None
        provisioned_cpu_count = get_number(ad, "cpusprovisioned") if state is JobState.RUNNING else None
        return _create_job(ad, job_id, state, provisioned_cpu_count or self._get_cpu_count(ad, job_id)), ad

    def _parse_factory(self, ad: ClassAd) -> tuple[Job, ClassAd] | None:
        task_count = (get_number(ad, "totalsubmitprocs") or 0) - (get_number(ad, "jobmaterializenextprocid") or 0)
        pause_mode = ad.get("jobmaterializepaused")
        if task_count <= 0 or pause_mode in _FINISHED_FACTORY_MODES or ad.get("jobuniverse") in _EXTERNAL_UNIVERSES:
            return None
        job = _create_job(ad, "", JobState.HELD if pause_mode else JobState.WAITING, get_number(ad, "requestcpus"))
        job.task_count = task_count
        return job, ad

    def list_jobs(self) -> list[Job]:
        """Return the jobs of `entries`, and one for the remaining tasks of each factory."""
        jobs = [job for job, _ in self.entries]
        if self._factory_entries:
            # The ad of a factory does not name its schedd.
            last_jobs = {(ad.get("clusterid"), job.user): job for job, ad in self.entries}
            for job, ad in self._factory_entries:
                sibling = last_jobs.get((ad.get("clusterid"), job.user), job)
                job.slots = sibling.slots if _has_cpu_expression(ad) else job.slots
                job.state = JobState.HELD if sibling.state is JobState.HELD else job.state
                jobs.append(job)
        return jobs
