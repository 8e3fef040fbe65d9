"""The two kinds of error in DSP0200: a failed operation, and an invalid request."""

from enum import IntEnum

from glueman.model.errors import escape_unprintable


class Status(IntEnum):
    """The CIM status codes, without the prefix CIM_ERR_."""

    INVALID_NAMESPACE = 3
    INVALID_PARAMETER = 4
    INVALID_CLASS = 5
    NOT_FOUND = 6
    NOT_SUPPORTED = 7
    NO_SUCH_PROPERTY = 12
    QUERY_LANGUAGE_NOT_SUPPORTED = 14
    INVALID_QUERY = 15
    INVALID_ENUMERATION_CONTEXT = 21
    INVALID_OPERATION_TIMEOUT = 22
    FILTERED_ENUMERATION_NOT_SUPPORTED = 25
    CONTINUATION_ON_ERROR_NOT_SUPPORTED = 26
    SERVER_LIMITS_EXCEEDED = 27


class CimError(Exception):
    """An operation failed. The response has HTTP status 200 and an ERROR element."""

    def __init__(self, status: Status, description: str) -> None:
        super().__init__(escape_unprintable(description))
        self.status = status


class InvalidParameterError(CimError):
    def __init__(self, description: str) -> None:
        super().__init__(Status.INVALID_PARAMETER, description)


class InvalidQueryError(CimError):
    """A query is invalid at `offset`, a zero-based index into its text."""

    def __init__(self, description: str, offset: int) -> None:
        super().__init__(Status.INVALID_QUERY, f"at character {offset + 1} of the query: {description}")


class CimRequestError(Exception):
    """The request is not a valid operation. The response has `http_status`, and `reason` in its CIMError header."""

    def __init__(self, reason: str, description: str, http_status: int = 400) -> None:
        super().__init__(escape_unprintable(description))
        self.reason = reason
        self.http_status = http_status
