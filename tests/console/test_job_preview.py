"""The page /try/job."""

import re
from urllib.parse import urlencode

from tests.support.data import ENDPOINT, SERVICE


def test_job_preview_lists_requirements_with_equal_counts_in_order_of_reasons(site):
    limits = "MaxWallTime = 60\nMaxCPUTime = 60\nMaxMainMemory = 1\nMaxDiskSpace = 1\nMaxSlotsPerJob = 1\n"
    shares = [
        f"[ComputingShare]\nID = urn:ce/{index}\nServingState = production\nServiceID = urn:ce\n"
        f"EndpointID = urn:ce/endpoint\nMappingQueue = short\n{limits}"
        for index in range(16)
    ]
    site.write("site.ini", SERVICE + ENDPOINT + "".join(shares))
    site.configure("providers.site.file = 'site.ini'")
    job = "&(executable=a)(walltime=600)(cputime=6000)(memory=2000)(disk=9000)(count=4)(queue=long)"
    with site.serve() as server:
        html = server.request("POST", "/try/job", urlencode({"text": job})).text

    summary = re.findall(r"<code>(.*?)</code> refuses 16 shares", html)
    reasons = re.findall(r"<code>(.*?)</code>", html.partition('id="refused"')[2].partition("</tr>")[0])
    assert len(summary) >= 5
    assert summary == list(dict.fromkeys(reasons))
