"""The facade that every door calls. Rarely used parts are imported where they are used, to start quickly."""

from lorebook.api.claw import Claw
from lorebook.api.distilling import Distilling
from lorebook.api.importing import Importing
from lorebook.api.knowledge import Knowledge
from lorebook.api.maintaining import Maintaining
from lorebook.api.reviewing import Reviewing
from lorebook.api.sharing import Sharing
from lorebook.api.sourcing import Sourcing
from lorebook.api.syncing import Syncing
from lorebook.api.upkeep import Upkeep


class Lorebook(Upkeep, Importing, Reviewing, Sourcing, Distilling, Knowledge, Maintaining, Syncing, Sharing, Claw):
    """One persona's memory, as seen from one domain. Get one from `Lorebook.open`; threads may share it."""
