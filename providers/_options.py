"""The argument parser of the builtin providers, and their common options."""

import argparse
import re
import socket
from contextlib import suppress
from typing import NoReturn, override
lazy from difflib import get_close_matches

_MAX_TIMEOUT_SECONDS = 86400


class OptionParser(argparse.ArgumentParser):
    """Reports an error in one line, without the usage text, because options usually come from a configuration file."""

    def __init__(self, provider_name: str, description: str | None) -> None:
        super().__init__(f"glueman.providers.{provider_name}", description=description, allow_abbrev=False)

    @override
    def error(self, message: str) -> NoReturn:
        match = re.match(r"unrecognized arguments: --([^=\s]+)", message)
        if match:
            message = self._describe_unknown_option(match[1])
        self.exit(2, f"{message}\n")

    def _describe_unknown_option(self, name: str) -> str:
        known_names = [flag.removeprefix("--") for flag in self._option_string_actions if flag.startswith("--")]
        suggestions = get_close_matches(name, known_names, 1)
        message = f"unknown option {name}"
        if suggestions:
            message += f"; did you mean {suggestions[0]}?"
        # Configuration keys have underscores where flags have hyphens.
        return message.replace("-", "_")


def add_name_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--name", default=socket.gethostname(), help="the name in IDs (default: the host name)")


def add_quality_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--quality", default="production", choices=["production", "pre-production", "testing", "development"]
    )


def add_timeout_option(parser: argparse.ArgumentParser, subject: str) -> None:
    """Add `--patience`, which sets `timeout_seconds`. `subject` tells in the help text what is waited for."""
    parser.add_argument(
        "--patience",
        dest="timeout_seconds",
        type=_parse_timeout,
        default=10,
        metavar="SECONDS",
        help=f"the timeout for {subject} (default: 10)",
    )


def _parse_timeout(text: str) -> float:
    with suppress(ValueError):
        timeout_seconds = float(text)
        if 0 < timeout_seconds <= _MAX_TIMEOUT_SECONDS:
            return timeout_seconds
    raise argparse.ArgumentTypeError(
        f"invalid timeout {text!r}; expected seconds, above 0 and at most {_MAX_TIMEOUT_SECONDS}"
    )
