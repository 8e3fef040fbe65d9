"""The connections to the PostgreSQL database that instances share: one for statements, and one for notifications."""

import json
import logging
import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, cast, override

import psycopg
import sqlalchemy as sa

from glueman.model.errors import GluemanError
from glueman.runtime.postgresql import configure_sessions
from glueman.runtime.worker import Worker
from glueman.sources.config import resolve_path
from glueman.sources.store.base import ChangeCallback
from glueman.sources.store.record import StateError
from glueman.sources.store.table import SOURCES_TABLE

log = logging.getLogger("glueman")
NOTIFICATION_CHANNEL = "glueman_sources"
_CONNECT_TIMEOUT_SECONDS = 3
_FIRST_ATTEMPT_TIMEOUT_SECONDS = 3 * _CONNECT_TIMEOUT_SECONDS
_STATEMENT_TIMEOUT_SECONDS = 15
_POLL_SECONDS = 0.5
_CLOSE_TIMEOUT_SECONDS = 2 * _POLL_SECONDS
_RECONNECT_DELAY_SECONDS = 1
_DEFAULT_OPTIONS = frozendict(connect_timeout=_CONNECT_TIMEOUT_SECONDS, keepalives_idle=10, tcp_user_timeout=10_000)
_PATH_OPTIONS = ("passfile", "sslcert", "sslkey", "sslrootcert", "sslcrl", "sslcrldir")


class _Subscription(NamedTuple):
    provider_name: str
    on_change: ChangeCallback


class _RunningStatement(NamedTuple):
    start_time: float
    socket_descriptor: int


class Database(Worker):
    """The database at `url`. Relative paths in `url` are resolved against `directory`.

    Any thread may call `execute`. The worker's thread, which starts at once, owns both connections: it opens them,
    delivers notifications, aborts a statement that hangs, and reconnects after an error.
    """

    def __init__(self, url: str, directory: Path) -> None:
        super().__init__("the database listener")
        self._engine = _create_engine(url, directory)
        self.instance_id = f"{socket.gethostname()}:{os.getpid()}:{os.urandom(3).hex()}"
        """Identifies this process in leases and notifications."""
        self._subscriptions: dict[object, _Subscription] = {}
        self._statement_lock = threading.Lock()
        self._statement_connection: sa.Connection | None = None
        """None while the database is unreachable."""
        self._running_statement: _RunningStatement | None = None
        self._error_message = ""
        self._is_outage_logged = False
        self._first_attempt_finished = threading.Event()
        self._first_attempt_deadline = time.monotonic() + _FIRST_ATTEMPT_TIMEOUT_SECONDS
        self.start()

    def execute(self, statement: sa.Executable, parameters: Any = None) -> list[Any]:
        """Execute `statement` and return its rows. Raise StateError on failure, immediately during an outage."""
        self._first_attempt_finished.wait(max(0, self._first_attempt_deadline - time.monotonic()))
        with self._statement_lock:
            connection = self._statement_connection
            if connection is None:
                raise StateError(f"the database is unreachable: {self._error_message or 'no response'}")
            try:
                descriptor = _get_driver_connection(connection).fileno()
                self._running_statement = _RunningStatement(time.monotonic(), descriptor)
                result = connection.execute(statement, parameters)
                return list(result) if result.returns_rows else []
            except (sa.exc.SQLAlchemyError, psycopg.Error) as error:
                # Reconnecting creates a missing table.
                is_table_missing = isinstance(getattr(error, "orig", None), psycopg.errors.UndefinedTable)
                if connection.invalidated or is_table_missing or isinstance(error, psycopg.Error):
                    self._error_message = _describe_error(error)
                    self._statement_connection = None
                raise StateError(f"database error: {_describe_error(error)}") from None
            finally:
                self._running_statement = None

    def format_notification(self, provider_name: str, source: str) -> str:
        """Return the payload to send to `NOTIFICATION_CHANNEL` after saving `source`."""
        return json.dumps([self.instance_id, provider_name, source])

    def subscribe(self, key: object, provider_name: str, on_change: ChangeCallback) -> None:
        """Call `on_change` when another instance saves a source of `provider_name`, until `key` is unsubscribed."""
        self._subscriptions[key] = _Subscription(provider_name, on_change)

    def unsubscribe(self, key: object) -> None:
        self._subscriptions.pop(key, None)

    def close(self) -> None:
        self.request_stop()
        self.join(_CLOSE_TIMEOUT_SECONDS)

    @override
    def run_once(self) -> float:
        """Connect, and listen until the connection fails or the database is closed."""
        try:
            with self._engine.connect() as listen_connection, self._engine.connect() as statement_connection:
                try:
                    _prepare_listening(listen_connection)
                    self._accept_statements(statement_connection)
                    self._listen(listen_connection)
                finally:
                    self._abort_statement(min_age_seconds=0)
                    with self._statement_lock:
                        self._statement_connection = None
                    # A normal close would first roll back, and so wait for a server that may not respond.
                    listen_connection.invalidate()
                    statement_connection.invalidate()
        except (sa.exc.SQLAlchemyError, psycopg.Error, StateError) as error:
            self._error_message = _describe_error(error)
            if not self._is_outage_logged:
                log.warning(
                    "the database is unreachable, so this instance fetches all sources: %s", self._error_message
                )
            self._is_outage_logged = True
        self._first_attempt_finished.set()
        return _RECONNECT_DELAY_SECONDS

    def _accept_statements(self, connection: sa.Connection) -> None:
        if self._is_outage_logged:
            log.info("the database is reachable again")
        self._statement_connection = connection
        self._error_message = ""
        self._is_outage_logged = False
        if self._first_attempt_finished.is_set() or self._first_attempt_deadline < time.monotonic():
            # The subscribers have been running without the database, and may have missed notifications.
            self._notify_subscribers(provider_name=None, source=None)
        self._first_attempt_finished.set()

    def _listen(self, connection: sa.Connection) -> None:
        while not self.stopping.is_set():
            for notification in _get_driver_connection(connection).notifies(timeout=_POLL_SECONDS):
                # Any client of the database can send a malformed payload.
                with suppress(ValueError, TypeError):
                    instance_id, provider_name, source = json.loads(notification.payload)
                    if instance_id != self.instance_id:
                        self._notify_subscribers(provider_name, source)
            self._abort_statement(min_age_seconds=_STATEMENT_TIMEOUT_SECONDS)
            if self._statement_connection is None:
                raise StateError(self._error_message)

    def _notify_subscribers(self, provider_name: str | None, source: str | None) -> None:
        """Report that `source` of `provider_name` has changed. None matches every provider or source."""
        for subscription in list(self._subscriptions.values()):
            if provider_name in (None, subscription.provider_name):
                subscription.on_change(source)

    def _abort_statement(self, min_age_seconds: float) -> None:
        """Shut down the socket of a statement that has been running for at least `min_age_seconds`.

        libpq has no timeout for a server that accepts a statement and then stops responding.
        """
        statement = self._running_statement
        if statement and time.monotonic() - statement.start_time >= min_age_seconds:
            with suppress(OSError), socket.socket(fileno=os.dup(statement.socket_descriptor)) as statement_socket:
                statement_socket.shutdown(socket.SHUT_RDWR)


def _create_engine(url: str, directory: Path) -> sa.Engine:
    try:
        parsed_url = sa.make_url(url).set(drivername="postgresql+psycopg")
    except sa.exc.ArgumentError, ValueError:
        raise GluemanError("state_url: invalid URL; expected postgresql://USER@HOST[:PORT]/DATABASE") from None
    query = parsed_url.query
    options: dict[str, object] = {name: value for name, value in _DEFAULT_OPTIONS.items() if name not in query}
    for name in _PATH_OPTIONS:
        path = query.get(name)
        is_system_trust_store = name == "sslrootcert" and path == "system"
        if isinstance(path, str) and not is_system_trust_store:
            options[name] = str(resolve_path(directory, path))
    engine = sa.create_engine(parsed_url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT", connect_args=options)
    configure_sessions(engine)
    return engine


def _prepare_listening(connection: sa.Connection) -> None:
    """Create the table if it is missing, and subscribe `connection` to `NOTIFICATION_CHANNEL`."""
    # The lock prevents instances that start together from creating the table concurrently.
    connection.exec_driver_sql(f"SELECT pg_advisory_lock(hashtext('{NOTIFICATION_CHANNEL}'))")
    SOURCES_TABLE.create(connection, checkfirst=True)
    connection.exec_driver_sql(f"SELECT pg_advisory_unlock_all(); LISTEN {NOTIFICATION_CHANNEL}")


def _get_driver_connection(connection: sa.Connection) -> psycopg.Connection[Any]:
    return cast(psycopg.Connection[Any], connection.connection.driver_connection)


def _describe_error(error: Exception) -> str:
    """Return the driver's message on one line. SQLAlchemy's own would include the statement and its parameters."""
    return " ".join(str(getattr(error, "orig", error)).split())
