"""The limits on input, which docs/rules.md documents."""

MAX_SOURCE_BYTES = 256 * 2**20
MAX_VALUE_BYTES = 2**20
MAX_REQUEST_BYTES = 16 * 2**20
MAX_NESTING_DEPTH = 64
MAX_REQUEST_MARKUP = 100_000
"""The number of tags and attributes in an XML request, or of elements in a list in an LDAP request.

Once parsed, each of them uses far more memory than its text, so `MAX_REQUEST_BYTES` is not a sufficient limit.
"""
MAX_FILTER_TERMS = 500_000
MAX_QUERY_SECONDS = 5
MAX_SYNTAX_ERRORS = 10_000
MAX_LISTED_FINDINGS = 10_000
