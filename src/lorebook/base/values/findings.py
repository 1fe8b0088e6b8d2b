"""What `doctor` finds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "warning", "fault"]


@dataclass(frozen=True)
class Finding:
    """The result of one check. Whatever is not `ok` names its fix. `facets` are parts that were tested apart."""

    check: str
    level: Level
    detail: str
    fix: str | None = None
    facets: Mapping[str, object] | None = None
