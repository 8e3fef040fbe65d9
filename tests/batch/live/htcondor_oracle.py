"""Ask HTCondor through its own Python bindings. This program runs in the sandbox, with Debian's Python.

The argument names the function to call. Its input is the JSON on standard input, and its result is printed as JSON.
"""

import getpass
import json
import sys

import classad
import htcondor


def copy_ad(ad, **attributes):
    result = classad.ClassAd()
    result.update(ad)
    result.update(attributes)
    return result


def apply_consumption(job, slot):
    """Return `job` with the requests that the consumption policy of `slot` substitutes."""
    if "ConsumptionCpus" not in slot:
        return job
    context = copy_ad(slot, TARGET=job)
    requests = {f"Request{name}": context.eval(f"Consumption{name}") for name in ("Cpus", "Memory")}
    return copy_ad(job, **requests)


def is_match(job, slot):
    """Match as the negotiator does, and then as the startd does for the dynamic slot that it creates."""
    if not apply_consumption(job, slot).symmetricMatch(slot):
        return False
    if not slot.get("PartitionableSlot"):
        return True
    memory = classad.ExprTree(htcondor.param["MODIFY_REQUEST_EXPR_REQUESTMEMORY"]).eval(job)
    rounded_job = apply_consumption(copy_ad(job, RequestMemory=memory), slot)
    job = rounded_job if rounded_job.matches(slot) else apply_consumption(job, slot)
    sizes = {prefix + name: job.eval(f"Request{name}") for prefix in ("", "TotalSlot") for name in ("Cpus", "Memory")}
    return job.matches(copy_ad(slot, WithinResourceLimits=True, **sizes))


def judge_jobs(descriptions):
    """Submit each job on hold. Return True for each that matches a slot, and else the reason."""
    schedd = htcondor.Schedd()
    slots = htcondor.Collector().query(htcondor.AdTypes.Startd)
    verdicts = []
    for description in descriptions:
        try:
            verdicts.append(schedd.submit(htcondor.Submit({**description, "hold": "true"})).cluster())
        # The bindings wrap the error of a refused transaction in a SystemError.
        except (htcondor.HTCondorException, SystemError) as error:
            verdicts.append(str(error.__cause__ or error))
    jobs = schedd.query(f'Owner == "{getpass.getuser()}"')
    verdicts_by_cluster = {
        job["ClusterId"]: any(is_match(job, slot) for slot in slots) or "no slot matches" for job in jobs
    }
    return [verdicts_by_cluster.get(verdict, verdict) for verdict in verdicts]


def evaluate_expressions(texts):
    values = [classad.ExprTree(text).eval() for text in texts]
    return [[value.name] if isinstance(value, classad.Value) else value for value in values]


if __name__ == "__main__":
    function = {"judge_jobs": judge_jobs, "evaluate_expressions": evaluate_expressions}[sys.argv[1]]
    print(json.dumps(function(json.load(sys.stdin))))
