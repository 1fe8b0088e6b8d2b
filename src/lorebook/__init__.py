"""One persona and one memory across AI agents.

The names in `__all__` are the Python API; every other module is internal.
"""

__version__ = "0.1.0"
__all__ = ["Lorebook"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lorebook.api import Lorebook
