"""OpenLDAP's slapd with Debian's GLUE schemas, in a directory of its own."""

import re
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from ldap3.protocol.rfc4512 import AttributeTypeInfo, ObjectClassInfo

from benchmarks.measuring import is_listening, reserve_port
from tests.support.system import require_program, require_system_file, run_command, wait_until

SCHEMAS = Path("/etc/ldap/schema")
PASSWORD = "test-password"
_GLUE_1 = ("Glue-CORE", "Glue-MDS", "Glue-CE", "Glue-CESEBind", "Glue-SE")


def parse_schema_definitions(path):
    text = re.sub(r"(?s)DESC\s+'.*?'", "", re.sub(r"(?m)^#.*", "", path.read_text()))
    definitions = {}
    for kind, definition_text in re.findall(
        r"(?ims)^(attributetype|objectclass)(.*?)(?=^attributetype|^objectclass|\Z)", text
    ):
        parser = AttributeTypeInfo if kind.lower() == "attributetype" else ObjectClassInfo
        (parsed,) = parser.from_definition([" ".join(definition_text.replace("'GLUE2", "'glue2").split())]).values()
        keys = ("name", "syntax", "single_value", "superior", "kind", "must_contain", "may_contain")
        definitions[parsed.oid] = {
            key: sorted(re.findall(r"[\w.]+", str(getattr(parsed, key, "")).lower())) for key in keys
        }
        # Two deployed classes list an attribute as both required and optional.
        definition = definitions[parsed.oid]
        definition["may_contain"] = set(definition["may_contain"]) - set(definition["must_contain"])
    return definitions


class Slapd:
    """A slapd on loopback. Each suffix is its own root DN."""

    def __init__(self, parent, glue2_schema=None, suffixes=("o=glue",), certificate=None):
        directory = Path(tempfile.mkdtemp(dir=parent))
        schemas = [require_system_file(SCHEMAS / f"{name}.schema") for name in ("core", *_GLUE_1)]
        lines = [
            f"include {path}" for path in (*schemas, glue2_schema or require_system_file(SCHEMAS / "GLUE20.schema"))
        ]
        lines += ["modulepath /usr/lib/ldap", "moduleload back_mdb", "sizelimit unlimited", f"pidfile {directory}/pid"]
        if certificate:
            lines += [f"TLSCertificateFile {certificate}", f"TLSCertificateKeyFile {certificate}"]
        for suffix in suffixes:
            (directory / suffix).mkdir()
            lines += ["database mdb", f"suffix {suffix}", f"rootdn {suffix}", f"rootpw {PASSWORD}"]
            lines += [f"directory {directory / suffix}", "maxsize 1000000000", "dbnosync"]
        self._config = directory / "slapd.conf"
        self._config.write_text("\n".join([*lines, ""]))
        self.port = reserve_port()
        self.url = f"{'ldaps' if certificate else 'ldap'}://127.0.0.1:{self.port}"

    def set_limit(self, limit):
        self._config.write_text(re.sub("sizelimit .*", f"sizelimit {limit}", self._config.read_text()))

    def add(self, ldif, suffix="o=glue", options=()):
        run_command(
            require_program("slapadd"), *options, "-f", self._config, "-b", suffix, "-o", "value-check=yes", input=ldif
        )
        return self

    def dump(self, suffix="o=glue"):
        return run_command(require_program("slapcat"), "-f", self._config, "-b", suffix).stdout

    @contextmanager
    def start(self):
        process = subprocess.Popen([require_program("slapd"), "-d0", "-f", self._config, "-h", self.url])
        try:
            wait_until(lambda: is_listening(self.port))
            yield self
        finally:
            process.terminate()
            process.wait(30)
