"""The fuzz targets. Each `check_*` function takes arbitrary bytes, and raises an exception only if it finds a bug."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from lxml import etree

from glueman import api
from glueman.formats.cim.classes import GLUE_NAMESPACE
from glueman.formats.cim.instances import list_instances
from glueman.formats.registry import read_source
from glueman.ldap import ber, messages
from glueman.ldap.dn import PARSED_DNS
from glueman.ldap.protocol import RESULT_TAGS
from glueman.matching import MatchOptions, match_job
from glueman.model.errors import GluemanError
from glueman.serve.cim.errors import CimError
from glueman.serve.cim.query import parse_query
from glueman.serve.ldap.session import Session
from glueman.serve.ldap.updating import update_directory
from glueman.snapshot.build import build_snapshot
from glueman.snapshot.filters import select_entities
from glueman.snapshot.query import CompiledQuery, Query
from glueman.snapshot.update import SnapshotUpdate
from glueman.sources.bdii.changes import read_changes
from tests.fuzz import corpus
from tests.support.data import dump_contents, round_trip
from tests.support.ldap import encode_sequence, get_final_response
from tests.support.system import EXAMPLE

SNAPSHOT = api.load(EXAMPLE)
LDAP_DIRECTORY = update_directory(None, SnapshotUpdate.from_snapshot(SNAPSHOT), "site", 0)


class FuzzTarget(NamedTuple):
    check_input: Callable[[bytes], None]
    seed_inputs: Sequence[str | bytes]
    tokens: Sequence[str]
    """The entries of the libFuzzer dictionary."""


def decode_text(data):
    return data.decode(errors="surrogateescape")


def check_document(format_name, data):
    """Check that an accepted document has printable findings, renders as valid XML and LDIF, and round-trips as INI."""
    try:
        snapshot = build_snapshot([read_source(data, "fuzz", format_name)])
    except GluemanError:
        return
    assert all(str(finding).isprintable() for finding in api.validate(snapshot))
    etree.fromstring(api.render(snapshot, "xml").encode())
    ldif_data = read_source(api.render(snapshot, "ldif").encode(), "", "ldif")
    assert "syntax" not in {finding.code for finding in ldif_data.findings}
    assert dump_contents(round_trip(snapshot, "ini")[0]) == dump_contents(snapshot)


def check_ldif(data):
    """Check `data` both as LDIF entries and as LDIF change records."""
    check_document("ldif", data)
    with suppress(GluemanError):
        read_changes("fuzz", data)


def check_dn(data):
    """Check that the DN of a parse result parses to the same result."""
    try:
        parsed_dn = PARSED_DNS[decode_text(data)]
    except ValueError:
        return
    assert PARSED_DNS[parsed_dn.dn][:4] == parsed_dn[:4]


def check_ldap_request(data):
    """Check that a session ends its response with a result. `data` is the part of a message after the message ID."""
    with suppress(ber.DecodeError):
        request = messages.decode_request(encode_sequence(ber.encode_integer(1), data))
        session = Session(lambda _: LDAP_DIRECTORY)
        response = get_final_response(session.handle_request(request))
        _, last_message = decode_response(response)[-1]
        operation_tag, _ = ber.decode_elements(last_message)[1]
        assert operation_tag in RESULT_TAGS.values()


def decode_response(response):
    """Return the messages in `response`. Unlike a malformed request, a malformed response is a bug."""
    try:
        return ber.decode_elements(response)
    except ber.DecodeError as error:
        raise AssertionError(response) from error


def check_conditions(data):
    """Run a query. The first line of `data` is the class name, and each further line is a condition."""
    with suppress(GluemanError):
        class_name, *conditions = decode_text(data).split("\n")
        CompiledQuery(Query(class_name, tuple(conditions))).run(SNAPSHOT)


def check_cim_query(language, data):
    """Check that a query selects the same entities through the indexes as by a full scan."""
    with suppress(CimError):
        query = parse_query(GLUE_NAMESPACE, language, data.decode(errors="replace"))
        if not query.where:
            return
        predicate = query.where.build_predicate(SNAPSHOT)
        scan_results = list(filter(predicate, list_instances(SNAPSHOT, query.cls)))
        if query.cls.is_entity_class:
            assert set(select_entities(SNAPSHOT, query.cls.model, query.where)) == set(scan_results)


def check_job(data):
    with suppress(GluemanError):
        match_job(SNAPSHOT, data, MatchOptions(explain=True))


TARGETS = frozendict(
    ini=FuzzTarget(partial(check_document, "ini"), corpus.INI_SEEDS, corpus.INI_TOKENS),
    ldif=FuzzTarget(check_ldif, corpus.LDIF_SEEDS, corpus.LDIF_TOKENS),
    dn=FuzzTarget(check_dn, corpus.DN_SEEDS, corpus.DN_TOKENS),
    ldap=FuzzTarget(check_ldap_request, corpus.LDAP_SEEDS, corpus.LDAP_TOKENS),
    conditions=FuzzTarget(check_conditions, corpus.CONDITION_SEEDS, corpus.CONDITION_TOKENS),
    cql=FuzzTarget(partial(check_cim_query, "CQL"), corpus.CIM_QUERY_SEEDS, corpus.CIM_QUERY_TOKENS),
    wql=FuzzTarget(partial(check_cim_query, "WQL"), corpus.CIM_QUERY_SEEDS, corpus.CIM_QUERY_TOKENS),
    xrsl=FuzzTarget(check_job, corpus.XRSL_SEEDS, corpus.XRSL_TOKENS),
    jsdl=FuzzTarget(check_job, corpus.JSDL_SEEDS, corpus.JSDL_TOKENS),
)
