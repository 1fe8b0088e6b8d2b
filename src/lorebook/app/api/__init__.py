"""The facade that every door calls, one file for each topic. Rarely used modules load lazily, to start quickly."""

from lorebook.app.api.distill import DistillApi
from lorebook.app.api.imports import ImportsApi
from lorebook.app.api.knowledge import KnowledgeApi
from lorebook.app.api.maintenance import MaintenanceApi
from lorebook.app.api.openclaw import OpenClawApi
from lorebook.app.api.review import ReviewApi
from lorebook.app.api.sessions import SessionsApi
from lorebook.app.api.sources import SourcesApi
from lorebook.app.api.sync import SyncApi
from lorebook.app.api.teams import TeamsApi


class Lorebook(
    SessionsApi,
    ImportsApi,
    ReviewApi,
    SourcesApi,
    DistillApi,
    KnowledgeApi,
    MaintenanceApi,
    SyncApi,
    TeamsApi,
    OpenClawApi,
):
    """One persona's memory, as seen from one domain. Get one from `Lorebook.open`; threads may share it."""
