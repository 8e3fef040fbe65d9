"""Access control, limits and expiry of enumeration contexts."""

from contextlib import contextmanager

import pytest

from glueman.formats.cim.classes import GLUE_NAMESPACE
from glueman.formats.cim.xml import View
from glueman.serve.cim.contexts import MAX_AGE_SECONDS, MAX_CONTEXTS, Enumeration, EnumerationContexts
from glueman.serve.cim.errors import CimError, Status

IDLE_TIMEOUT_SECONDS = 60


def create_enumeration(*, is_public):
    return Enumeration((), View(), "PullInstances", GLUE_NAMESPACE, is_public, IDLE_TIMEOUT_SECONDS)


@contextmanager
def raises_status(expected_status):
    with pytest.raises(CimError) as exc_info:
        yield
    assert exc_info.value.status is expected_status


def test_private_context_is_hidden_from_public_client():
    contexts = EnumerationContexts()
    private_enumeration = create_enumeration(is_public=False)
    public_enumeration = create_enumeration(is_public=True)
    private_token = contexts.open(private_enumeration)
    public_token = contexts.open(public_enumeration)

    with raises_status(Status.INVALID_ENUMERATION_CONTEXT):
        contexts.get_enumeration(private_token, GLUE_NAMESPACE, is_public_client=True)
    assert contexts.get_enumeration(private_token, GLUE_NAMESPACE, is_public_client=False) is private_enumeration
    assert contexts.get_enumeration(public_token, GLUE_NAMESPACE, is_public_client=False) is public_enumeration


def test_context_limit_counts_public_and_private_contexts_separately():
    now = 0
    contexts = EnumerationContexts(clock=lambda: now)
    for _ in range(MAX_CONTEXTS):
        contexts.open(create_enumeration(is_public=True))
    with raises_status(Status.SERVER_LIMITS_EXCEEDED):
        contexts.open(create_enumeration(is_public=True))
    assert contexts.open(create_enumeration(is_public=False))

    now = IDLE_TIMEOUT_SECONDS + 1
    assert contexts.open(create_enumeration(is_public=True))


def test_context_use_restarts_idle_timeout_until_max_age():
    now = 0
    contexts = EnumerationContexts(clock=lambda: now)
    active_token = contexts.open(create_enumeration(is_public=True))
    idle_token = contexts.open(create_enumeration(is_public=True))
    while now < MAX_AGE_SECONDS:
        now += IDLE_TIMEOUT_SECONDS
        assert contexts.get_enumeration(active_token, GLUE_NAMESPACE, is_public_client=True)
    with raises_status(Status.INVALID_ENUMERATION_CONTEXT):
        contexts.get_enumeration(idle_token, GLUE_NAMESPACE, is_public_client=True)

    now += 1
    with raises_status(Status.INVALID_ENUMERATION_CONTEXT):
        contexts.get_enumeration(active_token, GLUE_NAMESPACE, is_public_client=True)
