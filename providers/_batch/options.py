"""The command-line options, which are the same for every batch provider."""

import argparse
import math
from contextlib import suppress
from functools import partial
from pathlib import Path

from .._options import OptionParser, add_quality_option
from .endpoints import Endpoint, create_endpoint
from .settings import ALL_NAMES, Setting


def _parse_pair(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError(f"invalid value {text!r}; expected NAME=VALUE")
    return name, value


def _parse_vo(text: str) -> tuple[str, str]:
    """Return a VO and its pattern, which defaults to the name of the VO."""
    return _parse_pair(text if "=" in text else f"{text}={text}")


def _parse_endpoint(text: str) -> Endpoint:
    kind, address = _parse_pair(text)
    try:
        return create_endpoint(kind, address)
    except ValueError:
        message = f"invalid endpoint {text!r}; expected KIND=URL, for example arc=https://ce.example.org/arex"
        raise argparse.ArgumentTypeError(message) from None


def _parse_setting(text: str) -> Setting:
    qualified_key, value = _parse_pair(text)
    key, _, pattern = qualified_key.partition("@")
    if not key:
        raise argparse.ArgumentTypeError(f"invalid value {text!r}; expected a name before @")
    return Setting(key, pattern or ALL_NAMES, value)


def _parse_benchmark(text: str) -> Setting:
    benchmark = _parse_setting(text)
    with suppress(ValueError):
        score = float(benchmark.value)
        if 0 < score < math.inf:
            return benchmark._replace(value=str(score))
    raise argparse.ArgumentTypeError(
        f"invalid benchmark {text!r}; expected TYPE[@NODES]=SCORE with a score above 0, for example hepscore23=12.5"
    )


def parse_options(provider_name: str, description: str | None) -> argparse.Namespace:
    parser = OptionParser(provider_name, description)
    add_list_option = partial(parser.add_argument, action="append", default=[])
    add_list_option(
        "--vos", type=_parse_vo, metavar="VO[=PATTERN]", help="a VO, and a pattern for its accounts, groups or users"
    )
    add_list_option(
        "--endpoints", type=_parse_endpoint, metavar="KIND=URL", help="KIND is arc, htcondor-ce or an InterfaceName"
    )
    add_list_option("--queues", metavar="PATTERN", help="the queues to publish (default: all)")
    add_list_option(
        "--benchmarks",
        type=_parse_benchmark,
        metavar="TYPE[@NODES]=SCORE",
        help="NODES is a pattern; a later score replaces an earlier one",
    )
    add_list_option(
        "--node-defaults",
        type=_parse_setting,
        metavar="ATTRIBUTE[@NODES]=VALUE",
        help="a value for environments, used if the batch system reports none",
    )
    add_list_option(
        "--share-defaults",
        type=_parse_setting,
        metavar="ATTRIBUTE[@QUEUES]=VALUE",
        help="a value for shares, used if the batch system reports none",
    )
    parser.add_argument("--name", help="the host name in IDs (default: that of the first endpoint, or of this machine)")
    parser.add_argument("--ce-version", help="the ImplementationVersion of the endpoints")
    parser.add_argument(
        "--detect-ce",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="without --endpoints, detect a CE on this machine",
    )
    parser.add_argument("--jobs", action=argparse.BooleanOptionalAction, default=False, help="publish each job")
    add_quality_option(parser)
    recording_group = parser.add_mutually_exclusive_group()
    recording_group.add_argument("--record", type=Path, metavar="DIRECTORY", help="save the output of the commands")
    recording_group.add_argument(
        "--replay", type=Path, metavar="DIRECTORY", help="read the saved output instead of running the commands"
    )
    return parser.parse_args()
