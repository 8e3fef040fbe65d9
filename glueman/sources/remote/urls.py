"""The URL at which a server offers its GLUE document."""

from urllib.parse import urlsplit

from glueman.runtime.http import check_url


def resolve_data_url(url: str) -> str:
    """Return the URL of the GLUE document, if `url` is only the address of a GLUEMan server or of an ARC service."""
    check_url(url)
    url_parts = urlsplit(url)
    path = {"": "/glue2", "/arex": "/arex/rest/1.0/info"}.get(url_parts.path.rstrip("/"))
    return url_parts._replace(path=path).geturl() if path else url
