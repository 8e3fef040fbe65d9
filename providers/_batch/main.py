"""The entry point of every batch provider."""

import gc
import os
import sys
from collections.abc import Callable, Mapping, Sequence

from .cluster import Cluster
from .commands import CommandRunner
from .diagnostics import CommandError, ProviderError, print_warnings
from .endpoints import detect_endpoints
from .options import parse_options
from .publisher import Publisher


def run_provider(
    provider_name: str,
    description: str | None,
    read_cluster: Callable[[CommandRunner], Cluster],
    config_variables: Sequence[str],
    extra_variables: Mapping[str, str] = frozendict(),
) -> None:
    """Print the cluster that `read_cluster` returns as INI, or exit with an error message.

    `config_variables` names the environment variables by which the commands may locate their cluster.
    `extra_variables` are added to the environment of the commands.
    """
    options = parse_options(provider_name, description)
    # The cluster model has no reference cycles, and scanning it for them would take as long as building it.
    gc.disable()
    submit_host = options.name or (options.endpoints[0].host if options.endpoints else "")
    runner = CommandRunner(options.replay, options.record, extra_variables, submit_host)
    try:
        cluster = read_cluster(runner)
        if not cluster.nodes:
            raise ProviderError(f"{cluster.product} lists no nodes")
        if not cluster.queues:
            raise ProviderError(f"{cluster.product} lists no queues")
        endpoints = options.endpoints
        if not endpoints and options.detect_ce:
            endpoints = detect_endpoints(runner)
        Publisher(cluster, endpoints, options).publish()
    except CommandError as error:
        if any(name in os.environ for name in config_variables):
            sys.exit(str(error))
        sys.exit(f"{error} (the command may need pass_env or env for {', '.join(config_variables)})")
    except (ProviderError, OSError) as error:
        sys.exit(str(error))
    finally:
        print_warnings()
