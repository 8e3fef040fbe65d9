"""Benchmark the EGI profile against glue-validator, each as a full command on the same LDIF."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure_validators(directory: Path, peer_checkout: Path) -> dict[str, float]:
    """Return the seconds that "glueman" and "glue-validator" each take on the LDIF files in `directory`.

    `peer_checkout` is a checkout of glue-validator.
    """
    ldif_paths = sorted(directory.glob("*.ldif"))
    peer_program = peer_checkout / "bin/glue-validator"
    if not ldif_paths:
        raise FileNotFoundError(f"{directory} has no .ldif file")
    if not peer_program.is_file():
        raise FileNotFoundError(f"{peer_checkout} is not a checkout of glue-validator: bin/glue-validator is missing")
    with tempfile.TemporaryDirectory() as temp_directory:
        # glue-validator reads only one file.
        combined_path = Path(temp_directory, "grid.ldif")
        combined_path.write_bytes(b"\n".join(path.read_bytes() for path in ldif_paths))
        glueman_arguments = ["-m", "glueman", "validate", "--profile", "egi", "-f", "nagios", *map(str, ldif_paths)]
        peer_options = ["-g", "egi-glue2", "-s", "egi-profile", "-v", "2", "-t", "600"]
        peer_arguments = [str(peer_program), "-f", str(combined_path), *peer_options]
        return {
            "glueman": _measure_nagios_check(glueman_arguments, {}),
            "glue-validator": _measure_nagios_check(peer_arguments, {"PYTHONPATH": str(peer_checkout)}),
        }


def _measure_nagios_check(python_arguments: list[str], extra_environment: dict[str, str]) -> float:
    """Return the wall time of a Python program, which must print a Nagios status line."""
    environment = os.environ | extra_environment
    start_time = time.perf_counter()
    process = subprocess.run([sys.executable, *python_arguments], capture_output=True, text=True, env=environment)
    duration_seconds = time.perf_counter() - start_time
    # Both a crash and a warning exit with status 1, so only the output distinguishes them.
    if not re.match(r"(GLUE )?(OK|WARNING|CRITICAL) - ", process.stdout):
        output = process.stdout + process.stderr
        raise RuntimeError(f"{' '.join(python_arguments[:2])} gave no verdict: {output[-1000:]}")
    return duration_seconds
