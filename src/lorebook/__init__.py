"""One persona and one memory across AI agents.

The names in `__all__` are the Python API; every other module is internal.
"""

from lorebook.base.errors import InvalidInput, LorebookError, NotFound, Refused, Unavailable

__version__ = "0.2.0"
__all__ = ["InvalidInput", "Lorebook", "LorebookError", "NotFound", "Refused", "Unavailable"]

# Modules that a hook loads spell this out, since importing `typing` would cost it a third of its time.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from lorebook.app.api import Lorebook
else:

    def __getattr__(name: str) -> object:
        if name != "Lorebook":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from lorebook.app.api import Lorebook

        return Lorebook
