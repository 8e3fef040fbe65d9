"""The XML that Grid Engine's commands print."""


def _make_elements(**fields):
    return "".join(f"<{tag}>{text}</{tag}>" for tag, text in fields.items())


def make_job(job_number, state, slots=1, extra_xml="", **fields):
    elements = _make_elements(JB_job_number=job_number, state=state, slots=slots, **fields)
    return f"<job_list>{elements}{extra_xml}</job_list>"


def make_request(resource, value):
    return f"<hard_request name='{resource}'>{value}</hard_request>"


def make_instance(name, slots, used_slots=0, jobs_xml="", **fields):
    elements = _make_elements(name=name, slots_total=slots, slots_used=used_slots, **fields)
    return f"<Queue-List>{elements}{jobs_xml}</Queue-List>"


def make_qstat_output(instances, waiting_jobs=()):
    queue_info = f"<queue_info>{''.join(instances)}</queue_info>"
    job_info = f"<job_info>{''.join(waiting_jobs)}</job_info>"
    return f"<job_info>{queue_info}{job_info}</job_info>"


def _make_host(name, extra_xml=""):
    fields = {"arch_string": "lx-amd64", "num_proc": 4, "m_socket": 1, "mem_total": "7.5G", "swap_total": "512.0M"}
    elements = "".join(f"<hostvalue name='{key}'>{value}</hostvalue>" for key, value in fields.items())
    return f"<host name='{name}'>{elements}{extra_xml}</host>"


_ONE_FREE_GPU = "<resourcevalue name='gpu' dominance='hc'>1.000000</resourcevalue>"
QHOST_OUTPUT = f"<qhost>{_make_host('a', _ONE_FREE_GPU)}{_make_host('b')}</qhost>"
