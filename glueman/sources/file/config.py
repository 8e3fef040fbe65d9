"""The settings of the `file` kind of source."""

from dataclasses import dataclass
from typing import Any, override

from glueman.sources.config import FORMAT_KEYS, ProviderConfig


@dataclass(frozen=True, kw_only=True)
class FileConfig(ProviderConfig):
    OPTIONAL_KEYS = FORMAT_KEYS
    IS_FILE_PATTERN = True

    file: str

    @override
    def get_output_settings(self) -> dict[str, object]:
        return super().get_output_settings() | {"file": self.file}

    @override
    def describe_location(self) -> dict[str, Any]:
        return {"file": self.file}
