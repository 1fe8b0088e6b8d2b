"""Syncing is the union of sets of events, through a folder or a bucket that is trusted with nothing."""

from lorebook.model.errors import Unavailable

try:
    import obstore  # noqa: F401
    import pyrage  # noqa: F401
except ImportError:
    raise Unavailable("Syncing needs more packages. Install Lorebook with its extra: lorebook[sync].") from None
