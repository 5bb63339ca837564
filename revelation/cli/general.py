"""The flags of `evaluate` that only a general bandit log takes."""

from dataclasses import asdict, dataclass
from typing import Any

from cyclopts import Parameter


@Parameter(name="*", group="A general log, instead of prices")
@dataclass(frozen=True, kw_only=True)
class GeneralFlags:
    action: str | None = None
    reward: str | None = None

    def keywords(self) -> dict[str, Any]:
        """For `read_log`."""
        return asdict(self)

    def options(self) -> dict[str, Any]:
        """For `evaluate`."""
        return {}
