"""LDAP clients: OpenLDAP's ldapsearch, and a raw client that can send malformed requests."""

import re
import socket
from functools import lru_cache
from itertools import count

from glueman.ldap import ber
from tests.support.system import require_program, run_command, wait_until

_SEARCH_RESULT_ENTRY = 0x64
LDAP_CONFIG = "[ldap]\nlisten = '127.0.0.1:0'\n"


def get_ldap_port(server):
    return int(wait_until(lambda: re.findall(r"listening on ldap://127.0.0.1:(\d+)", server.log))[-1])


def run_ldap_tool(name, port, *arguments, **options):
    return run_command(require_program(name), "-x", "-H", f"ldap://127.0.0.1:{port}", *arguments, **options)


def run_ldapsearch(port, base, *arguments, status=0):
    return run_ldap_tool("ldapsearch", port, "-LLL", "-o", "ldif-wrap=no", "-b", base, *arguments, status=status)


def parse_ldif_entries(ldif):
    """Return the sorted attribute lines of each entry, by its dn: line."""
    blocks = ([line for line in block.split("\n") if not line.startswith("#")] for block in ldif.strip().split("\n\n"))
    return {block[0]: sorted(block[1:]) for block in blocks if block and block[0]}


def encode_sequence(*parts, tag=ber.SEQUENCE):
    return ber.encode_element(tag, b"".join(parts))


def encode_assertion(attribute, value, tag=0xA3):
    return encode_sequence(ber.encode_string(attribute), ber.encode_string(value), tag=tag)


MATCH_ALL_FILTER = ber.encode_string("objectClass", 0x87)


def encode_search(
    base="o=glue", condition=MATCH_ALL_FILTER, scope=2, attributes=(), size=0, seconds=0, types_only=False
):
    limits = (
        ber.encode_integer(scope, 0x0A),
        ber.encode_integer(0, 0x0A),
        ber.encode_integer(size),
        ber.encode_integer(seconds),
    )
    return encode_sequence(
        ber.encode_string(base),
        *limits,
        ber.encode_integer(types_only, 1),
        condition,
        encode_sequence(*map(ber.encode_string, attributes)),
        tag=0x63,
    )


class RawLdapClient:
    def __init__(self, port, receive_buffer=None):
        self.socket = socket.socket()
        self._buffer = bytearray()
        self._message_ids = count(1)
        if receive_buffer:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        self.socket.settimeout(60)
        self.socket.connect(("127.0.0.1", port))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, operation):
        """Send `operation`, and return its message ID."""
        message_id = next(self._message_ids)
        self.socket.sendall(encode_sequence(ber.encode_integer(message_id), operation))
        return message_id

    def receive(self):
        """Return the ID, tag and elements of the next message, or None if the server has closed the connection."""
        size = ber.get_element_size(self._buffer)
        while size is None or size > len(self._buffer):
            chunk = self.socket.recv(2**16)
            if not chunk:
                return None
            self._buffer += chunk
            size = ber.get_element_size(self._buffer)
        ((_, message),) = ber.decode_elements(bytes(self._buffer[:size]))
        del self._buffer[:size]
        (_, message_id), (tag, content), *_ = ber.decode_elements(message)
        return ber.decode_integer(message_id), tag, _decode_contents(content)

    def request(self, operation):
        """Return the result code, the matched DN, and each entry's set of attributes and values by its DN."""
        self.send(operation)
        entries = {}
        _, tag, elements = self.receive()
        while tag == _SEARCH_RESULT_ENTRY:
            dn, attributes = elements
            assert dn.decode() not in entries
            entries[dn.decode()] = _decode_attributes(attributes)
            _, tag, elements = self.receive()
        result_code, matched_dn, *_ = elements
        return result_code[0], matched_dn.decode(), entries


# Random searches return the same entries many times.
@lru_cache(maxsize=10_000)
def _decode_attributes(attributes):
    pairs = map(_decode_contents, _decode_contents(attributes))
    return frozenset((name, frozenset(_decode_contents(values))) for name, values in pairs)


def _decode_contents(sequence):
    return [content for _, content in ber.decode_elements(sequence)]


def get_final_response(operation):
    """Run a session's generator to its end, calling its thread-pool tasks inline. Return the last bytes."""
    step = None
    try:
        while True:
            try:
                result = step() if callable(step) else None
            except Exception as error:
                step = operation.throw(error)
            else:
                step = operation.send(result)
    except StopIteration as stop:
        return stop.value
