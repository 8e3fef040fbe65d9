"""Encode LDAP searches, and replay them with the C client in ldap-replay.c. Needs cc."""

import subprocess
from pathlib import Path
from typing import NamedTuple

lazy from ldap3.operation.search import search_operation
lazy from ldap3.protocol.rfc4511 import LDAPMessage, MessageID, ProtocolOp
lazy from pyasn1.codec.ber import encoder


class Search(NamedTuple):
    """A subtree search with no size or time limit."""

    filter: str
    attributes: tuple[str, ...] = ("*",)
    base_dn: str = "o=glue"

    def encode(self, message_id: int = 1) -> bytes:
        """Return the search as a BER-encoded LDAP message."""
        operation = search_operation(
            self.base_dn,
            self.filter,
            search_scope="SUBTREE",
            dereference_aliases="NEVER",
            attributes=self.attributes,
            size_limit=0,
            time_limit=0,
            types_only=False,
            auto_escape=False,
            auto_encode=False,
        )
        message = LDAPMessage()
        message["messageID"] = MessageID(message_id)
        message["protocolOp"] = ProtocolOp().setComponentByName("searchRequest", operation)
        return bytes(encoder.encode(message))


class ReplayResult(NamedTuple):
    searches_per_second: float
    entry_count: int
    """The total for all searches, or 0 if any of them failed."""


class Replayer:
    """A client that frames responses without decoding them, so that the server is the bottleneck."""

    def __init__(self, directory: Path) -> None:
        """Compile the client into `directory`."""
        self._program_path = directory / "ldap-replay"
        self._requests_path = directory / "requests"
        subprocess.run(["cc", "-O2", "-o", self._program_path, Path(__file__).with_name("ldap-replay.c")], check=True)

    def replay(self, port: int, requests: list[bytes], max_seconds: float = 600) -> ReplayResult:
        """Send `requests` to `port` one at a time, until all are sent or `max_seconds` have elapsed."""
        self._requests_path.write_bytes(b"".join(requests))
        output = subprocess.check_output([self._program_path, str(port), self._requests_path, str(max_seconds)])
        search_count, entry_count, _, elapsed_seconds, failure_count = map(float, output.split())
        return ReplayResult(search_count / elapsed_seconds, 0 if failure_count else int(entry_count))

    def count_entries(self, port: int, request: bytes) -> int:
        """Return the number of entries that one search returns, or 0 if it fails."""
        return self.replay(port, [request]).entry_count
