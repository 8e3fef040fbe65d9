"""Connect to a database, run one transaction that excludes other publishers, and select rows in it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import md5
from importlib.util import find_spec
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa

from glueman.config import PublishConfig
from glueman.model.errors import GluemanError
from glueman.publish.base import TargetError
from glueman.publish.passwords import read_password
from glueman.runtime.postgresql import configure_sessions

type Row = tuple[Any, ...]


class _Driver(NamedTuple):
    name: str
    """SQLAlchemy's name for the driver."""
    module: str


_DRIVERS = frozendict(
    sqlite=_Driver("pysqlite", "sqlite3"),
    postgresql=_Driver("psycopg", "psycopg"),
    mysql=_Driver("pymysql", "pymysql"),
)
_LOCK_STATEMENTS = frozendict(
    sqlite=("PRAGMA foreign_keys = ON", "PRAGMA secure_delete = ON", "BEGIN IMMEDIATE"),
    postgresql=("SET statement_timeout = '{timeout_seconds}s'", "SELECT pg_advisory_xact_lock(hashtext('GLUEMan'))"),
    mysql=("SELECT GET_LOCK('{lock_name}', {timeout_seconds})",),
)
# The server's defaults could truncate values, hide rows, or reject an UPDATE with a join.
_MYSQL_SESSION_STATEMENT = (
    f"SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', sql_safe_updates = 0, sql_select_limit = {2**64 - 1}"
)
_MAX_PARAMETERS = 900


def parse_database_url(settings: PublishConfig) -> sa.URL:
    """Return `settings.url` with an explicit driver and a resolved SQLite path. Raise GluemanError."""
    try:
        url = sa.make_url(settings.url)
    except sa.exc.ArgumentError, ValueError:
        raise GluemanError(
            "invalid database URL; expected DIALECT://USER@HOST[:PORT]/DATABASE or sqlite:///FILE"
        ) from None
    dialect, _, driver_name = url.drivername.lower().replace("mariadb", "mysql", 1).partition("+")
    driver = _DRIVERS[dialect]
    if driver_name not in ("", driver.name):
        raise GluemanError(
            f"the driver {driver_name} is not supported; expected {dialect}:// or {dialect}+{driver.name}://"
        )
    if not find_spec(driver.module):
        raise GluemanError(
            f"{dialect} requires the package {driver.module}; install it with: pip install 'glueman[{dialect}]'"
        )
    if not url.database or url.database == ":memory:":
        raise GluemanError("the URL names no database; expected a final /DATABASE, or sqlite:///FILE")
    if dialect == "sqlite":
        url = url.set(database=str(settings.directory / url.database))
    return url.set(drivername=f"{dialect}+{driver.name}")


@contextmanager
def open_transaction(url: sa.URL, settings: PublishConfig, is_read_only: bool) -> Iterator[sa.Connection]:
    """Connect, lock out other publishers, and commit at the end. After a TargetError, no row has changed."""
    dialect = url.get_backend_name()
    timeout_seconds = ceil(settings.timeout)
    if dialect == "sqlite" and is_read_only and not Path(url.database or "").exists():
        url = url.set(database=":memory:")
    driver_options = _build_driver_options(dialect, timeout_seconds, read_password(settings))
    error_prefix = "cannot connect"
    try:
        with _open_connection(url, driver_options) as connection:
            error_prefix = "cannot publish, so no row has changed"
            _acquire_lock(connection, dialect, timeout_seconds)
            yield connection
            if not is_read_only:
                connection.commit()
    except sa.exc.SQLAlchemyError as error:
        # SQLAlchemy's own message would include the statement and its values.
        driver_message = " ".join(str(getattr(error, "orig", error)).split())
        raise TargetError(f"{error_prefix}: {driver_message}") from None


def _build_driver_options(dialect: str, timeout_seconds: int, password: str | None) -> dict[str, Any]:
    if dialect == "sqlite":
        return {"timeout": timeout_seconds}
    if dialect == "postgresql":
        return {
            "connect_timeout": timeout_seconds,
            "tcp_user_timeout": timeout_seconds * 1000,
            "password": password,
        }
    return {
        "connect_timeout": timeout_seconds,
        "read_timeout": timeout_seconds + 1,  # GET_LOCK must time out first.
        "write_timeout": timeout_seconds,
        "charset": "utf8mb4",
        "init_command": _MYSQL_SESSION_STATEMENT,
        "password": (password or "").encode(),  # PyMySQL would encode a string as Latin-1.
    }


def _open_connection(url: sa.URL, driver_options: dict[str, Any]) -> sa.Connection:
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=driver_options)
        if engine.name == "postgresql":
            configure_sessions(engine)
        return engine.connect()
    except (TypeError, ValueError, OSError, ImportError) as error:
        raise TargetError(f"cannot connect: the driver does not work with this URL: {error}") from None


def _acquire_lock(connection: sa.Connection, dialect: str, timeout_seconds: int) -> None:
    # MySQL's locks are global to the server, and their names have at most 64 characters. MySQL 9 has no MD5().
    lock_name = md5(f"GLUEMan {connection.engine.url.database}".encode(), usedforsecurity=False).hexdigest()
    for statement in _LOCK_STATEMENTS[dialect]:
        result = connection.exec_driver_sql(statement.format(timeout_seconds=timeout_seconds, lock_name=lock_name))
        if result.returns_rows and result.scalar() in (0, None):
            raise TargetError("another publisher has locked the database")


def select_rows(connection: sa.Connection, table: sa.Table, keys: Sequence[str] | None) -> Iterator[Row]:
    """Yield the rows of `table` whose first column is in `keys`, or all rows, with the driver's own value types."""
    # A run reads hundreds of small tables, and SQLAlchemy would take longer to compile each query than to run it.
    preparer = connection.dialect.identifier_preparer
    column_names = [preparer.quote(column.name) for column in table.columns]
    statement = f"SELECT {', '.join(column_names)} FROM {preparer.format_table(table)}"
    if keys is None:
        yield from map(tuple, connection.exec_driver_sql(statement).all())
        return
    query = sa.text(f"{statement} WHERE {column_names[0]} IN :keys").bindparams(sa.bindparam("keys", expanding=True))
    for start in range(0, len(keys), _MAX_PARAMETERS):
        yield from map(tuple, connection.execute(query, {"keys": keys[start : start + _MAX_PARAMETERS]}).all())
