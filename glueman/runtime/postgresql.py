"""The settings of every PostgreSQL session. A server, a database, a role or the environment may have other defaults."""

from typing import Any

import sqlalchemy as sa

_SESSION_STATEMENTS = (
    # psycopg parses times only in this style.
    "SET DateStyle = 'ISO, YMD'",
    # In another zone, the years 1 and 9999 can leave the range of `datetime`.
    "SET TimeZone = 'UTC'",
    # Fewer digits would round the numbers that are read back and compared.
    "SET extra_float_digits = 3",
    # At a higher level, a statement that has waited for a lock sees old rows, or fails.
    "SET default_transaction_isolation = 'read committed'",
)


def configure_sessions(engine: sa.Engine) -> None:
    """Apply the settings to each new connection of `engine`, before its first transaction."""

    @sa.event.listens_for(engine, "do_connect")
    def set_encoding(_dialect: object, _record: object, _arguments: object, options: dict[str, Any]) -> None:
        options["client_encoding"] = "utf8"

    # Connection poolers reject these settings as options of the connection, so they are statements.
    @sa.event.listens_for(engine, "connect", insert=True)
    def execute_statements(driver_connection: Any, _record: object) -> None:
        driver_connection.execute("; ".join(_SESSION_STATEMENTS))
        driver_connection.commit()
