"""BER, the session and the listener, tested in process."""

import asyncio
import socket
import threading
from contextlib import closing, suppress
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st
from pyasn1.codec.ber import encoder
from pyasn1.type import univ

import glueman
from glueman.config import load_config
from glueman.ldap import ber
from glueman.ldap.messages import ResultCode, decode_request
from glueman.ldap.protocol import PAGED_RESULTS_OID
from glueman.runtime.executor import BoundedExecutor, Client
from glueman.serve.ldap.listener import LdapListener
from glueman.serve.ldap.session import Session
from glueman.serve.ldap.updating import update_directory
from glueman.snapshot.update import SnapshotUpdate
from tests.support.ldap import (
    LDAP_CONFIG,
    RawLdapClient,
    encode_assertion,
    encode_search,
    encode_sequence,
    get_final_response,
)
from tests.support.system import EXAMPLE

UPDATE = SnapshotUpdate.from_snapshot(glueman.load(EXAMPLE))
DIRECTORY = update_directory(None, UPDATE, "site", 0)
SUCCESSFUL_SEARCH_DONE = b"\x65\x07\x0a\x01\x00"
BOUNDARY_LENGTHS = [127, 128, 255, 256, 65535, 65536]


def encode_paged_search_message():
    """Return a valid message with many kinds of element: (|(GLUE2ShareID=u*g)(:dn:2.5.13.2:=a)(o=a)), paged."""
    substrings = encode_sequence(ber.encode_string("u", 0x80), ber.encode_string("g", 0x82))
    substring_filter = encode_sequence(ber.encode_string("GLUE2ShareID"), substrings, tag=0xA4)
    extensible_filter = encode_sequence(
        ber.encode_string("2.5.13.2", 0x81), ber.encode_string("a", 0x83), ber.encode_integer(1, 0x84), tag=0xA9
    )
    or_filter = encode_sequence(substring_filter, extensible_filter, encode_assertion("o", "a"), tag=0xA1)
    paging_value = encode_sequence(ber.encode_integer(2), ber.encode_string(""))
    paging_control = encode_sequence(ber.encode_string(PAGED_RESULTS_OID), ber.encode_element(ber.STRING, paging_value))
    controls = encode_sequence(paging_control, tag=ber.CONTROLS)
    return encode_sequence(ber.encode_integer(1), encode_search(condition=or_filter, attributes=["o"]), controls)


VALID_MESSAGE = encode_paged_search_message()


@given(st.integers(0, 2**40), st.binary() | st.sampled_from(BOUNDARY_LENGTHS).map(bytes))
def test_ber_agrees_with_pyasn1(number, data):
    encoded = encoder.encode(univ.Integer(number)) + encoder.encode(univ.OctetString(data))
    assert ber.encode_integer(number) + ber.encode_element(ber.STRING, data) == encoded

    (_, integer_content), (_, string_content) = ber.decode_elements(encoded)
    assert ber.decode_integer(integer_content) == number
    assert string_content == data
    assert ber.get_element_size(encoded) == len(ber.encode_integer(number))


@given(st.dictionaries(st.integers(0, len(VALID_MESSAGE) - 1), st.integers(0, 255), max_size=2))
def test_session_responds_to_corrupted_request_or_raises_decode_error(replacements):
    message = bytes(replacements.get(offset, byte) for offset, byte in enumerate(VALID_MESSAGE))
    response = b""
    with suppress(ber.DecodeError):
        response = get_final_response(Session(lambda _: DIRECTORY).handle_request(decode_request(message)))
    if not replacements:
        assert SUCCESSFUL_SEARCH_DONE in response


def test_listener_returns_busy_while_executor_is_full(site):
    site.configure(f"{LDAP_CONFIG}[providers.unused]\nfile = 'unused.ini'\n")
    executor = BoundedExecutor("LDAP", thread_count=1, max_tasks=1)
    stub_service = SimpleNamespace(
        config=load_config(site.config),
        builder=SimpleNamespace(snapshot=None, subscribe=lambda subscriber, before_serving: subscriber(UPDATE)),
        executors=SimpleNamespace(ldap=executor),
    )
    # This search needs a worker thread, because its index has not been built.
    offloaded_search = encode_search(condition=encode_assertion("objectClass", "GLUE2Share"))
    inline_search = encode_search(scope=0)

    async def run_searches(listening_socket):
        with closing(LdapListener(stub_service)) as listener:
            await listener.listen(listening_socket)
            with RawLdapClient(listening_socket.getsockname()[1]) as client:

                async def get_result_code(search):
                    result_code, _, _ = await asyncio.to_thread(client.request, search)
                    return result_code

                release = threading.Event()
                blocking_task = executor.submit(Client(), release.wait)
                try:
                    assert await get_result_code(offloaded_search) == ResultCode.BUSY == 51
                    assert await get_result_code(inline_search) == ResultCode.SUCCESS
                finally:
                    release.set()
                await blocking_task
                assert await get_result_code(offloaded_search) == ResultCode.SUCCESS

    with closing(executor), socket.create_server(("127.0.0.1", 0)) as listening_socket:
        asyncio.run(run_searches(listening_socket))
