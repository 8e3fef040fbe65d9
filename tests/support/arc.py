"""ARC's own client, with an empty configuration and a temporary certificate.

It contacts the endpoints that it reads about, so every URL in the data must be the test's own server.
"""

import re
from urllib.parse import urlsplit

from benchmarks.match import create_arc_environment
from tests.support.system import require_program, run_command

REST = "org.nordugrid.arcrest"
LDAP = "org.nordugrid.ldapglue2"


class ArcClient:
    def __init__(self, directory):
        self._arcinfo = require_program("arcinfo")
        self._arcsub = require_program("arcsub")
        self._directory = directory
        require_program("openssl")
        self._environment = create_arc_environment(directory)

    def get_info(self, url):
        """Return the output of `arcinfo -l` for an http:// or ldap:// URL."""
        return self._run(self._arcinfo, "-l", "-I", _get_interface(url), "-c", url).stdout

    def can_submit(self, url, xrsl):
        """Return whether `arcsub` finds a queue for a job. Nothing is submitted."""
        result = self._dump_descriptions(url, [xrsl])
        # arcsub also exits with 1 when it cannot read the server at all.
        assert result.returncode == 0 or "Computing service:" in self.get_info(url), result.stderr
        return result.returncode == 0

    def get_verdicts(self, url, jobs):
        """Return `can_submit` for each of `jobs`, from one run. Raise ValueError if ARC cannot parse one."""
        result = self._dump_descriptions(url, jobs)
        lines = re.findall(r"(?m)^(Job description to be sent|Unable to prepare job description)", result.stdout)
        if len(lines) != len(jobs):
            raise ValueError(result.stdout[-1000:] + result.stderr[-1000:])
        return [line.startswith("Job") for line in lines]

    def _dump_descriptions(self, url, jobs):
        is_rest = _get_interface(url) == REST
        target = ("-C", url, "-Q", "arcrest", "-T", "arcrest") if is_rest else ("-I", LDAP, "-c", url)
        job_arguments = [*("-e", job) for job in jobs]
        return self._run(self._arcsub, "--dumpdescription", *target, *job_arguments, status=None)

    def _run(self, program, *arguments, **options):
        command = (program, "-z", self._directory / "empty.conf", "-t", 20, *arguments)
        return run_command(*command, env=self._environment, cwd=self._directory, **options)


def _get_interface(url):
    parts = urlsplit(url)
    assert parts.hostname == "127.0.0.1", url
    return LDAP if parts.scheme == "ldap" else REST
