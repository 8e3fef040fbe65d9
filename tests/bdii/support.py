"""The directories of a BDII, and a GLUEMan that serves them, as its LDAP clients and its operator see it."""

import base64
import re
import shlex
import shutil
from collections import defaultdict
from contextlib import contextmanager

from glueman.ldap.messages import ResultCode
from tests.support.ldap import LDAP_CONFIG, get_ldap_port, run_ldapsearch
from tests.support.system import wait_until

RESOURCE_DN = "GLUE2GroupID=resource,o=glue"
SERVICE_DN = f"GLUE2ServiceID=ce,{RESOURCE_DN}"
ENDPOINT_DN = f"GLUE2EndpointID=door,{SERVICE_DN}"
GLUE1_DN = "GlueServiceUniqueID=old,Mds-Vo-name=resource,o=grid"
HEALTH_STATE = "GLUE2EndpointHealthState"
SERVICE_ENTRY = f"""dn: {SERVICE_DN}
objectClass: GLUE2Service
objectClass: GLUE2ComputingService
GLUE2ServiceID: ce
GLUE2ServiceType: org.example.ce
GLUE2ServiceQualityLevel: production
GLUE2ServiceAdminDomainForeignKey: SITE

"""
ENDPOINT_ENTRY = f"""dn: {ENDPOINT_DN}
objectClass: GLUE2Endpoint
objectClass: GLUE2ComputingEndpoint
GLUE2EndpointID: door
GLUE2EndpointURL: https://ce.example.org/
GLUE2EndpointInterfaceName: ogf.bes
GLUE2EndpointQualityLevel: production
GLUE2EndpointHealthState: ok
GLUE2EndpointServingState: production
GLUE2EndpointServiceForeignKey: ce

"""
GLUE1_ENTRY = f"""dn: {GLUE1_DN}
objectClass: GlueTop
objectClass: GlueService
GlueServiceUniqueID: old
GlueServiceStatus: OK
GlueServiceOwner: atlas
GlueServiceOwner: cms

"""


def get_share_dn(share_id):
    return f"GLUE2ShareID={share_id},{SERVICE_DN}"


def build_record(dn, *lines):
    return "\n".join([f"dn: {dn}", *lines, "", ""])


def build_share(share_id, *extra_lines, rdn_value=None):
    """Return the LDIF of a valid share. `extra_lines` start at line 7."""
    return build_record(
        get_share_dn(rdn_value or share_id),
        "objectClass: GLUE2Share",
        "objectClass: GLUE2ComputingShare",
        f"GLUE2ShareID: {share_id}",
        "GLUE2ComputingShareServingState: production",
        "GLUE2ShareServiceForeignKey: ce",
        *extra_lines,
    )


def parse_entries(ldif):
    """Return the decoded values of each attribute, by DN and attribute name."""
    entries = {}
    for record in ldif.replace("\n ", "").strip().split("\n\n"):
        if not record:
            continue
        attributes = defaultdict(list)
        for name, separator, text in re.findall(r"(?m)^([\w;-]+)(::?) ?(.*)", record):
            attributes[name].append(base64.b64decode(text).decode() if separator == "::" else text)
        (dn,) = attributes.pop("dn")
        entries[dn] = dict(attributes)
    return entries


class BdiiSite:
    """A `site` with a bdii.conf, served by the provider `legacy`. `settings` are further TOML lines for that."""

    def __init__(self, site, settings="", timeout_seconds=60):
        self.site = site
        self.server = None
        self._log_offset = 0
        self._clear_directories()
        self.write_conf(timeout=timeout_seconds)
        site.write("tokens", "test-refresh-token\n")
        site.configure(
            f"{LDAP_CONFIG}[http]\ntoken_file = 'tokens'\n[providers.legacy]\nbdii = 'bdii.conf'\n{settings}"
        )

    def write_conf(self, timeout=60, breathe_time=600):
        lines = [f"BDII_{kind.upper()}_DIR={kind}\n" for kind in ("ldif", "provider", "plugin")]
        lines.append(f"BDII_READ_TIMEOUT={timeout}\n")
        lines.append(f"BDII_BREATHE_TIME={breathe_time} # seconds\n")
        self.site.write("bdii.conf", "".join(lines))

    def read_conf(self):
        return (self.site.directory / "bdii.conf").read_text()

    def write_static_file(self, name, ldif):
        self.site.write(f"ldif/{name}.ldif", ldif)

    def write_script(self, name, output="", final_command=""):
        """Make the script `name` print `output` and then run `final_command`.

        Both are stored outside the script, so changing them does not trigger a run.
        """
        prefix = self._get_work_prefix(name)
        (self.site.directory / f"{prefix}.out").write_bytes(output.encode() if isinstance(output, str) else output)
        self.site.write(f"{prefix}.sh", final_command)
        if not (self.site.directory / name).exists():
            prefix = shlex.quote(prefix)
            self.site.write_script(name, f"echo >> {prefix}.runs; cat {prefix}.out; . ./{prefix}.sh")

    def count_runs(self, name):
        path = self.site.directory / f"{self._get_work_prefix(name)}.runs"
        return len(path.read_text()) if path.exists() else 0

    @contextmanager
    def serve(self, ready=True):
        with self.site.serve(ready=ready) as server:
            self.server = server
            self._log_offset = 0
            yield self

    def reset(self):
        """Remove all files and scripts from the running server, and disregard its log so far."""
        self._clear_directories()
        self.refresh_and_fetch()
        self._log_offset = len(self.server.log)

    def fetch_entries(self):
        """Return every entry that an LDAP client gets, or None if the server is unavailable."""
        port = get_ldap_port(self.server)
        glue2_result = run_ldapsearch(port, "o=glue", status=None)
        glue1_result = run_ldapsearch(port, "o=grid", status=None)
        for result in glue2_result, glue1_result:
            assert result.returncode in (ResultCode.SUCCESS, ResultCode.NO_SUCH_OBJECT, ResultCode.UNAVAILABLE)
        if glue2_result.returncode == ResultCode.UNAVAILABLE:
            return None
        return parse_entries(glue2_result.stdout + glue1_result.stdout)

    def wait_for_entries(self, predicate):
        """Return the served entries as soon as they satisfy `predicate`."""

        def fetch_if_satisfied():
            entries = self.fetch_entries()
            return entries if predicate(entries) else None

        return wait_until(fetch_if_satisfied)

    def refresh_and_fetch(self):
        """Run every source once, and return the served entries."""
        response = self.server.request("POST", "/refresh/legacy", None, {"Authorization": "Bearer test-refresh-token"})
        assert response.status == 200
        return self.fetch_entries()

    def wait_for_finding(self, location, code):
        """Return the log line that reports the finding `code` at `location`, which is SOURCE or SOURCE:LINE."""
        pattern = rf"{re.escape(location)}(:\d+)?: \w+\[{code}\].*"
        try:
            return wait_until(lambda: re.search(pattern, self._read_log()), 10)[0]
        except TimeoutError:
            raise AssertionError(f"no {code} at {location} in:\n{self._read_log()}") from None

    def count_errors(self):
        return self.server.get_source_status("legacy")["findings"]["error"]

    def _read_log(self):
        return self.server.log[self._log_offset :]

    def _get_work_prefix(self, script_name):
        return f"work/{script_name.replace('/', '-')}"

    def _clear_directories(self):
        shutil.rmtree(self.site.directory / "work", ignore_errors=True)
        for name in "ldif", "provider", "plugin", "work":
            directory = self.site.directory / name
            directory.mkdir(exist_ok=True)
            for path in directory.iterdir():
                path.unlink()
