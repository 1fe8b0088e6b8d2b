"""The description of a host. Every hook loads this, so it is a plain class and imports nothing slow."""

from lorebook.base.markers import BRIEFING_LIMIT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from lorebook.hosts.contracts import Chats, Headless, Hooks, Launcher, Wiring
    from lorebook.hosts.history import History

    Capability = Literal["hooks", "history", "wiring", "launch", "headless", "chats"]


class Host:
    """An agent program that Lorebook plugs into.

    Every capability is optional. Its keyword names the module in the host's package that provides it, as in
    `hooks="hook"`, and that module is loaded on first use. `contracts.py` says what each has to provide.

    `program` is the host's command, if that is not its name. `briefing_limit` is the most bytes of briefing that it
    takes whole from a hook. `resume` is the argument that reopens the session whose id follows it, and
    `first_prompt` the option for a prompt with which to begin one, if that is not a plain argument.
    """

    hooks: "Hooks"
    wiring: "Wiring"
    launch: "Launcher"
    headless: "Headless"
    chats: "Chats"

    def __init__(
        self,
        name: str,
        title: str,
        *,
        program: str = "",
        resume: str = "",
        first_prompt: str = "",
        briefing_limit: int = BRIEFING_LIMIT,
        **modules: str,
    ) -> None:
        self.name = name
        self.title = title
        self.program = program or name
        self.resume = resume
        self.first_prompt = first_prompt
        self.briefing_limit = briefing_limit
        self._modules = modules

    def has(self, capability: "Capability") -> bool:
        return capability in self._modules

    @property
    def history(self) -> "History":
        """An instance of the module's `History`. A host without the capability has an empty one."""
        module = self._load("history") if self.has("history") else __import__(f"{__package__}.history", fromlist=["_"])
        history: History = module.History(self)
        return history

    def _load(self, capability: str) -> "Any":
        if capability not in self._modules:
            raise AttributeError(f"{self.title} has no capability {capability!r}")
        return __import__(f"{__package__}.{self.name.replace('-', '_')}.{self._modules[capability]}", fromlist=["_"])

    if not TYPE_CHECKING:  # Seeing this, a type checker would accept any attribute.
        __getattr__ = _load
