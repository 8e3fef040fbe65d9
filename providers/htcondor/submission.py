"""Describe a new job as the schedd would queue it, in terms of its requests and its submitter."""

from collections.abc import Iterator

from .._batch.cluster import Submitter
from .ads import ClassAd
from .config import Config
from .evaluation import (
    JOB_SCOPE,
    SLOT_SCOPE,
    AdEvaluator,
    apply_operator,
    evaluate_match,
    join_conditions,
    remove_slot_variables,
    resolve_variables,
)
from .operators import NOW
from .requests import CPU_TIME, CPUS, MEMORY, SUBMITTER_SCOPE, WALL_TIME
from .syntax import UNDEFINED, UNKNOWN_SCOPE, Expression, Variable, get_variable, parse_expression
from .transforms import apply_transform, assign_attribute

USER = get_variable(SUBMITTER_SCOPE, "user")
ACCOUNT = get_variable(SUBMITTER_SCOPE, "account")
VO = get_variable(SUBMITTER_SCOPE, "vo")
_INPUTS = frozendict(cpus=CPUS, memory=MEMORY, wall=WALL_TIME, cpu=CPU_TIME, user=USER, account=ACCOUNT, vo=VO)
_NEW_JOB = frozendict(
    requestcpus="new.cpus",
    requestmemory="new.memory",
    jobmemorylimit="new.memory * 1024",
    jobcpulimit="new.cpu > 0 ? new.cpu : undefined",
    # A policy uses the name that the site's jobs have: ARC's, one of HTCondor-CE's, HTCondor's own or a common one.
    jobtimelimit="new.wall > 0 ? new.wall : undefined",
    batchruntime="new.wall > 0 ? new.wall : undefined",
    maxwalltime="new.wall > 0 ? (new.wall + 59) / 60 : undefined",
    allowedjobduration="new.wall > 0 ? new.wall : undefined",
    allowedexecuteduration="new.wall > 0 ? new.wall : undefined",
    maxruntime="new.wall > 0 ? new.wall : undefined",
    owner="new.user",
    acctgroup='new.account == "" ? undefined : new.account',
    acctgroupuser='new.account == "" ? undefined : new.user',
    accountinggroup='new.account == "" ? undefined : strcat(new.account, ".", new.user)',
    x509userproxyvoname='new.vo == "" ? undefined : new.vo',
    x509userproxyfirstfqan='new.vo == "" ? undefined : strcat("/", new.vo, "/Role=NULL/Capability=NULL")',
    jobuniverse="5",
    jobstatus="1",
    jobprio="0",
    numjobstarts="0",
    numshadowstarts="0",
    niceuser="false",
    imagesize="1",
    diskusage="1",
    requestdisk="1",
    qdate="time()",
    enteredcurrentstatus="time()",
    remotewallclocktime="0",
    requirements="true",
)
_FINISHED_JOB = frozendict(
    jobstatus="2",
    numjobstarts="1",
    numshadowstarts="1",
    remotewallclocktime="new.wall",
    remoteusercpu="new.cpu",
    remotesyscpu="0",
    enteredcurrentstatus="time() - new.wall",
    jobstartdate="time() - new.wall",
    jobcurrentstartdate="time() - new.wall",
    jobcurrentstartexecutingdate="time() - new.wall",
    shadowbday="time() - new.wall",
)
"""The job at the end of the time that it requested."""
_UNKNOWN_NAMES = ("nordugridqueue", "x509userproxysubject", "x509userproxyfqan", "authtokenissuer", "authtokensubject")
JOB_NAMES = frozenset({*_NEW_JOB, *_UNKNOWN_NAMES, "user", "requestgpus"} - {"requirements", "imagesize", "diskusage"})
"""Attributes that no unclaimed slot has."""
CONFIG_PATTERN = (
    "SUBMIT_(REQUIREMENT_|ATTRS|EXPRS)|SYSTEM_PERIODIC_(REMOVE|HOLD)|JOB_DEFAULT_REQUESTMEMORY|APPEND_REQ|UID_DOMAIN"
    "|ARCH$|OPSYS$"
)


def _parse_template(text: str) -> Expression:
    return resolve_variables(parse_expression(text), lambda variable: _INPUTS[variable.name])


def get_submitter_values(submitter: Submitter) -> dict[Variable, Expression]:
    return {USER: submitter.user, ACCOUNT: submitter.account, VO: submitter.vo}


class Submission:
    """A vanilla job as ARC submits it.

    `config` is the schedd's, `submit_attributes` has the values for SUBMIT_ATTRS, and `transforms` is not expanded.
    """

    def __init__(self, config: Config, submit_attributes: Config, transforms: Config) -> None:
        self._config = config
        self._ad: ClassAd = {name: _parse_template(text) for name, text in _NEW_JOB.items()}
        self._ad |= {name: get_variable(UNKNOWN_SCOPE, name) for name in _UNKNOWN_NAMES}
        self._ad["user"] = apply_operator("strcat", USER, "@", config.get("uid_domain", ""))
        self._ad["requirements"] = config.parse_value("append_req_vanilla", config.get("append_requirements", "true"))
        default_memory = AdEvaluator(self._ad, SLOT_SCOPE).evaluate(config.parse_value("job_default_requestmemory"))
        default_memory = resolve_variables(default_memory, lambda _: UNDEFINED)
        self.default_memory = default_memory if type(default_memory) is int and default_memory > 0 else None
        """In MiB."""
        for name in submit_attributes:
            value = apply_operator("?:", self._ad.get(name, UNDEFINED), submit_attributes.parse_value(name))
            assign_attribute(self._ad, name, value)
        transform_names = transforms.get_names("job_transform_names")
        self.is_modified_by_site = bool(submit_attributes or transform_names)
        for name in transform_names:
            apply_transform(transforms.get(f"job_transform_{name.lower()}", ""), self._ad)
        self.job = AdEvaluator(self._ad, SLOT_SCOPE)
        self.schedd_condition = join_conditions(True, *self._iter_submit_requirements(), *self._iter_run_limits())
        """Whether the schedd accepts the job and lets it finish."""

    def _iter_submit_requirements(self) -> Iterator[Expression]:
        def resolve_scope(variable: Variable) -> Expression:
            if variable.scope in ("my", "schedd", UNKNOWN_SCOPE):
                return get_variable(UNKNOWN_SCOPE, variable.name)
            return NOW if variable.name == "currenttime" else get_variable(JOB_SCOPE, variable.name)

        for name in self._config.get_names("submit_requirement_names"):
            key = f"submit_requirement_{name.lower()}"
            requirement = resolve_variables(self._config.parse_value(key, "true"), resolve_scope)
            if self._config.get_flag(f"{key}_is_warning"):
                # Even a warning refuses the job if it is neither true nor false.
                requirement = apply_operator("||", requirement, apply_operator("unary!", requirement))
            yield remove_slot_variables(evaluate_match(requirement, self.job, {}))

    def _iter_run_limits(self) -> Iterator[Expression]:
        finished_job = AdEvaluator(
            self._ad | {name: _parse_template(text) for name, text in _FINISHED_JOB.items()}, SLOT_SCOPE
        )
        for prefix in "system_periodic_remove", "system_periodic_hold":
            for key in prefix, *(f"{prefix}_{name.lower()}" for name in self._config.get_names(f"{prefix}_names")):
                is_stopped = remove_slot_variables(finished_job.evaluate(self._config.parse_value(key)))
                yield apply_operator("=!=", apply_operator("&&", is_stopped, True), True)
