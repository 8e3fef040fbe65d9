"""Build and validate the URLs of endpoints."""

import argparse
import re
from urllib.parse import urlsplit

_INTERFACES_BY_SCHEME = frozendict(davs="webdav", dav="webdav", root="xroot", roots="xroot", httpg="SRM", srm="SRM")
_URL = re.compile(
    r"(?a)[A-Za-z][A-Za-z0-9+.-]*://"  # Scheme
    r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:\d+)?"  # Host and port
    r"([/?]([\w!$&'()*+,./:;=?@~-]|%[0-9A-Fa-f]{2})*)?"  # Path and query
)


def build_url(scheme: str, host: str, port: int | None) -> str:
    """Return a validated URL. If `host` is an IPv6 address, its brackets are optional."""
    authority = f"[{host.strip('[]')}]" if ":" in host else host
    if port is not None:
        authority += f":{port}"
    return validate_url(f"{scheme}://{authority}")


def validate_url(url: str) -> str:
    """Return `url` if it can be published, or raise `ArgumentTypeError`."""
    authority = url.partition("//")[2].partition("/")[0]
    if "@" in authority:
        raise argparse.ArgumentTypeError("the URL is published, so it must not contain a user name or password")
    if authority.count(":") > 1 and "[" not in authority:
        raise argparse.ArgumentTypeError(f"{url}: put an IPv6 address in brackets, as in https://[2001:db8::1]:2880")
    try:
        is_valid = _URL.fullmatch(url) and urlsplit(url).port != 0
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{url}: {error}") from None
    if not is_valid:
        raise argparse.ArgumentTypeError(f"{url}: expected a URL such as https://se.example.org:2880/data")
    return url


def get_interface_name(url: str) -> str:
    """Return the conventional InterfaceName for the scheme of `url`."""
    scheme = urlsplit(url).scheme
    return _INTERFACES_BY_SCHEME.get(scheme, scheme)
