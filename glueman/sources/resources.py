"""The resources that all providers of one configuration share."""

import threading
from collections.abc import Callable
from typing import Any, Protocol

from glueman.sources.config import SourcesConfig


class _Closeable(Protocol):
    def close(self) -> None: ...


class SharedResources:
    def __init__(self, config: SourcesConfig) -> None:
        self._settings = _get_settings(config)
        self._instances: dict[type, Any] = {}
        self.process_slots = threading.Semaphore(config.max_parallel)
        """Limits the number of provider programs that run at once."""

    def is_compatible_with(self, config: SourcesConfig) -> bool:
        return _get_settings(config) == self._settings

    def get_or_create[T: _Closeable](self, resource_type: type[T], create: Callable[[], T]) -> T:
        """Return the shared instance of `resource_type`, such as a connection pool. The first caller creates it."""
        if resource_type not in self._instances:
            self._instances[resource_type] = create()
        instance: T = self._instances[resource_type]
        return instance

    def close(self) -> None:
        for resource_type in list(self._instances):
            self._instances.pop(resource_type).close()


def _get_settings(config: SourcesConfig) -> tuple[object, ...]:
    return config.state_dir, config.state_url, config.max_parallel, config.max_connections
