"""The facade that every door calls. Rarely used parts are imported where they are used, to start quickly."""

from lorebook.app.api.administration import Upkeep
from lorebook.app.api.distill import Distilling
from lorebook.app.api.imports import Importing
from lorebook.app.api.knowledge import Knowledge
from lorebook.app.api.maintenance import Maintaining
from lorebook.app.api.openclaw import Claw
from lorebook.app.api.review import Reviewing
from lorebook.app.api.sources import Sourcing
from lorebook.app.api.sync import Syncing
from lorebook.app.api.teams import Sharing


class Lorebook(Upkeep, Importing, Reviewing, Sourcing, Distilling, Knowledge, Maintaining, Syncing, Sharing, Claw):
    """One persona's memory, as seen from one domain. Get one from `Lorebook.open`; threads may share it."""
