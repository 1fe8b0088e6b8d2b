"""What `doctor` finds."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """The result of one check. Whatever is not `ok` names its fix."""

    check: str
    level: Literal["ok", "warning", "fault"]
    detail: str
    fix: str | None = None
