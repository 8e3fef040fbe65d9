"""Enumeration contexts: the state of the pulled enumerations that clients have opened and not yet exhausted."""

import secrets
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from glueman.formats.cim.classes import Namespace
from glueman.formats.cim.xml import View
from glueman.model.entity import Entity
from glueman.serve.cim.errors import CimError, Status

MAX_CONTEXTS = 128
DEFAULT_IDLE_SECONDS = 60
MAX_IDLE_SECONDS = 600
MAX_AGE_SECONDS = 3600


@dataclass
class Enumeration:
    """A cursor over the result of an Open operation."""

    instances: Sequence[Entity]
    """The full result, from the snapshot that was current when the enumeration was opened."""
    view: View
    pull_method: str
    """The name of the only Pull operation that may read this enumeration."""
    namespace: Namespace
    is_public: bool
    """Whether `instances` come from the public view of the snapshot."""
    idle_timeout_seconds: int
    offset: int = 0

    @property
    def remaining_count(self) -> int:
        return len(self.instances) - self.offset

    def read_batch(self, max_count: int) -> Sequence[Entity]:
        """Return up to `max_count` instances, and advance past them."""
        batch = self.instances[self.offset : self.offset + max_count]
        self.offset += len(batch)
        return batch


@dataclass
class _Context:
    enumeration: Enumeration
    opened_at: float
    last_used_at: float

    def is_expired(self, now: float) -> bool:
        is_idle = now - self.last_used_at > self.enumeration.idle_timeout_seconds
        return is_idle or now - self.opened_at > MAX_AGE_SECONDS


class EnumerationContexts:
    """A thread-safe registry of open enumerations, by the token that the client sends as EnumerationContext."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.RLock()
        self._contexts: dict[str, _Context] = {}

    def open(self, enumeration: Enumeration) -> str:
        """Register `enumeration` and return its token. Raise CimError if `MAX_CONTEXTS` are already open."""
        with self._lock:
            now = self.expire()
            # Public and private enumerations have separate limits, so that anonymous clients can neither lock out
            # nor observe the other clients.
            open_count = sum(
                context.enumeration.is_public == enumeration.is_public for context in self._contexts.values()
            )
            if open_count >= MAX_CONTEXTS:
                raise CimError(
                    Status.SERVER_LIMITS_EXCEEDED,
                    f"the limit of {MAX_CONTEXTS} open enumerations is reached; close one with CloseEnumeration",
                )
            token = secrets.token_hex(16)
            self._contexts[token] = _Context(enumeration, opened_at=now, last_used_at=now)
            return token

    def get_enumeration(self, token: str, namespace: Namespace, is_public_client: bool) -> Enumeration:
        """Return the enumeration of `token` and restart its idle timeout.

        Raise CimError if there is none in `namespace`, or if it is private and `is_public_client` is true.
        """
        with self._lock:
            now = self.expire()
            context = self._contexts.get(token)
            if (
                context is None
                or context.enumeration.namespace is not namespace
                or (is_public_client and not context.enumeration.is_public)
            ):
                raise CimError(
                    Status.INVALID_ENUMERATION_CONTEXT, "the EnumerationContext is unknown, closed or expired"
                )
            context.last_used_at = now
            return context.enumeration

    def read_batch(self, token: str, enumeration: Enumeration, max_count: int) -> tuple[Sequence[Entity], bool]:
        """Return up to `max_count` instances of `enumeration`, and whether it is exhausted, which closes `token`."""
        with self._lock:
            batch = enumeration.read_batch(max_count)
            is_exhausted = enumeration.remaining_count == 0
            if is_exhausted:
                self.close(token)
            return batch, is_exhausted

    def close(self, token: str) -> None:
        with self._lock:
            self._contexts.pop(token, None)

    def expire(self) -> float:
        """Remove the expired contexts, and return the current time of the clock."""
        with self._lock:
            now = self._clock()
            self._contexts = {
                token: context for token, context in self._contexts.items() if not context.is_expired(now)
            }
            return now
