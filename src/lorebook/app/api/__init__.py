"""The facade that every door calls, one file for each topic. Rarely used modules load lazily, to start quickly."""

from lorebook.app.api.administration import Upkeep
from lorebook.app.api.distill import DistillApi
from lorebook.app.api.imports import ImportsApi
from lorebook.app.api.knowledge import KnowledgeApi
from lorebook.app.api.maintenance import MaintenanceApi
from lorebook.app.api.openclaw import Claw
from lorebook.app.api.review import Reviewing
from lorebook.app.api.sources import SourcesApi
from lorebook.app.api.sync import Syncing
from lorebook.app.api.teams import TeamsApi


class Lorebook(
    Upkeep, ImportsApi, Reviewing, SourcesApi, DistillApi, KnowledgeApi, MaintenanceApi, Syncing, TeamsApi, Claw
):
    """One persona's memory, as seen from one domain. Get one from `Lorebook.open`; threads may share it."""
