"""Settings. A flag beats the environment, which beats a project's setting, which beats the default.

A project's settings are a table in the user's own file, never a file in the repository: a clone must not be
able to choose whose memory its agent reads.
"""

import os
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar, get_args

from lorebook.base import paths
from lorebook.base.errors import InvalidInput, NotFound
from lorebook.base.files import read_text, write_atomically
from lorebook.base.home import Home
from lorebook.base.ids import slug
from lorebook.base.locks import Lock

T = TypeVar("T")
ActionCapture = Literal["full", "commands", "off"]
ACTION_CAPTURES: tuple[ActionCapture, ...] = get_args(ActionCapture)
Parser = Callable[[object], object]
"""Raises `ValueError` with the words that complete "KEY must be"."""

DEFAULT_EMBEDDER = "local:Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDER, MULTILINGUAL_MEGABYTES = "local:ibm-granite/granite-embedding-97m-multilingual-r2", 120
EMBEDDERS = ("local", "openai", "ollama", "google")
"""Each is a module of `search.embedders`."""


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("some text")
    return value.strip()


def _name(value: object) -> str:
    if not (name := slug(_text(value))):
        raise ValueError("a name with a letter or a digit")
    return name


def _embedder(value: object) -> str:
    provider, _, model = _text(value).partition(":")
    if not (value == "off" or (provider in EMBEDDERS and model)):
        raise ValueError(f"off, or PROVIDER:MODEL with one of {', '.join(EMBEDDERS)}")
    return _text(value)


def _url(value: object) -> str:
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[^\s?#]*)?", url := _text(value)):
        raise ValueError("an http:// or https:// address, with no password and no query")
    return url


def _key_source(value: object) -> str:
    kind, _, where = (source := _text(value)).partition(":")
    if not (re.fullmatch(r"env:\w+|file:[/~].+", source) or (kind == "file" and paths.is_windows(where))):
        raise ValueError("env:NAME or file:/PATH, and never the key itself")
    return source


def _count(value: object) -> int:
    if not (str(value).strip().isdecimal() and int(str(value)) < 10**9):
        raise ValueError("a whole number")
    return int(str(value))


def _pairs(sign: str, example: str) -> Callable[[object], list[str]]:
    def parse(value: object) -> list[str]:
        pairs = (
            [str(pair).strip() for pair in value] if isinstance(value, list) else str(value).replace(",", " ").split()
        )
        if not all(re.fullmatch(rf"[^\s{sign}]+{sign}\S+", pair) for pair in pairs):
            raise ValueError(f"a list such as {example}")
        return pairs

    return parse


def _action_capture(value: object) -> ActionCapture:
    if value not in ACTION_CAPTURES:
        raise ValueError("full, commands or off")
    return value


def _switch(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "on", "yes", "1", "false", "off", "no", "0"):
        raise ValueError("on or off")
    return word in ("true", "on", "yes", "1")


@dataclass
class Setting(Generic[T]):
    """One setting, declared as an attribute of `Config`. Its key is that attribute's name, with hyphens."""

    default: T
    parse: Callable[[object], T]
    help: str
    variable: str | None = None
    per_project: bool = False

    def __set_name__(self, owner: type, name: str) -> None:
        self.key = name.replace("_", "-")

    def __get__(self, config: "Config", owner: type) -> T:
        value: T = config.explain(self.key).value
        return value


@dataclass(frozen=True)
class Value:
    key: str
    value: Any
    source: str
    """`default`, `config`, `project`, or the name of a variable."""


class Config:
    """The settings of a home, as they apply in an environment and, after `at`, in a project."""

    default_persona = Setting("default", _text, "The persona used when none is named.", "LOREBOOK_PERSONA", True)
    personas_folder = Setting("personas", _text, "Where personas are kept; relative to the home.")
    memory_window = Setting(2, _count, "How many daily notes a briefing holds.", "LOREBOOK_MEMORY_WINDOW", True)
    project = Setting[str | None](None, _name, "A name that puts a folder in project:NAME.", per_project=True)
    embedder = Setting(DEFAULT_EMBEDDER, _embedder, "The model for search by meaning, or off.")
    embedder_url = Setting[str | None](None, _url, "The embedding service's address, if not the usual one.")
    embedder_key = Setting[str | None](None, _key_source, "Where its key is: env:NAME or file:PATH.")
    embedder_query_prefix = Setting[str | None](None, str, "The text that the model expects before each query.")
    embedder_passage_prefix = Setting[str | None](None, str, "The text that the model expects before each passage.")
    reranker = Setting("Xenova/ms-marco-MiniLM-L-6-v2", _text, "The cross-encoder of search --deep.")
    capture_actions = Setting[ActionCapture](
        "full", _action_capture, "What is kept of what agents do: full, commands (no output) or off.", per_project=True
    )
    recall = Setting(True, _switch, "Add relevant memories before prompts and after tools.", "LOREBOOK_RECALL", True)
    recall_on_failure = Setting(True, _switch, "Add the earlier fix after a command fails.", per_project=True)
    recall_on_read = Setting(True, _switch, "Add decisions and warnings about a file that is read.", per_project=True)
    # The choices depend on the hosts, so `distill.models` checks this one.
    distiller = Setting("off", _text, "The model that distills in the background, or off.")
    distiller_url = Setting[str | None](None, _url, "Its service's address, if not the usual one.")
    distiller_key = Setting[str | None](None, _key_source, "Where its key is: env:NAME or file:PATH.")
    distill_daily_tokens = Setting(300_000, _count, "The most tokens that it may spend in a day.")
    distill_timeout = Setting(300, _count, "Seconds that it may take for one batch.")
    owners = Setting[list[str]](
        [], _pairs(":", "telegram:1001,slack:U42"), "The senders whose DMs may read your personal memory."
    )
    claw_agents = Setting[list[str]](
        [], _pairs("=", "main=ada,work=flint"), "OpenClaw agents whose persona has another id."
    )
    claw_path = Setting[str | None](None, _text, "OpenClaw's folder, if it is not the usual one.")
    sync_interval = Setting(0, _count, "Seconds between the worker's syncs with the remotes; 0 is never.")
    team_propose = Setting[str | None](
        None, _name, "A team to which a project offers its distilled entries.", per_project=True
    )
    team_supervisor = Setting[str | None](None, _text, "The command that `team supervise` asks.")
    worker_idle = Setting(
        900, _count, "Idle seconds before the worker exits. It unloads its model after a third of that."
    )
    worker_resident = Setting(False, _switch, "Whether the worker and its model stay loaded, however idle.")

    def __init__(self, home: Home, environ: Mapping[str, str] | None = None) -> None:
        self._home = home
        self._environ = environ or {}
        self._file = self._load()
        self.folder = ""
        self._domains: Sequence[str] = ()

    def at(self, folder: str, domains: Sequence[str]) -> "Config":
        located = copy(self)
        located.folder, located._domains = paths.real(folder), domains
        return located

    def __getitem__(self, key: str) -> Any:
        """A setting by its key, for a caller that has that as text."""
        return self.explain(key).value

    def explain(self, key: str, check: Parser | None = None) -> Value:
        """A value and its source. A higher layer that knows the choices passes its own `check`."""
        key = _known(key)
        setting = SETTINGS[key]
        layers: list[tuple[str, object]] = []
        if setting.variable:
            layers.append((setting.variable, self._environ.get(setting.variable) or None))
        if setting.per_project:
            layers += [("project", _lookup(table, key)) for table in self._project_tables()]
        if key != "project":
            layers.append(("config", _lookup(self._file, key)))
        for source, value in layers:
            if value is not None:
                return Value(key, _parse(key, value, check, source if source.isupper() else self._home.config), source)
        if key == "capture-actions" and self._home.predates_actions():
            return Value(key, "off", "default")
        return Value(key, setting.default, "default")

    @property
    def awaits_consent_to_actions(self) -> bool:
        """Whether actions are off only because 0.1.0 made this home, and its user has not been asked yet."""
        return self.explain("capture-actions") == Value("capture-actions", "off", "default")

    @property
    def embeds_remotely(self) -> bool:
        return not self.embedder.startswith(("local:", "off"))

    def providers(self) -> dict[str, dict[str, Any]]:
        tables = self._file.get("providers", {})
        return (
            {name: table for name, table in tables.items() if isinstance(table, dict)}
            if isinstance(tables, dict)
            else {}
        )

    def of_domain(self, domain: str, folder: str = "") -> "Config":
        """The settings of a domain's project, including the tables that gave the project its name."""
        tables = self._file.get("projects", {})
        named = [id for id in tables if f"project:{_lookup(tables[id], 'project')}" == domain]
        return self.at(folder, [domain, *named])

    def unknown_keys(self) -> list[str]:
        tables = [self._file, *self._file.get("projects", {}).values()]
        return [
            key
            for table in tables
            for key in table
            if key.replace("_", "-") not in (*SETTINGS, "projects", "providers")
        ]

    def set(self, values: Mapping[str, object], *, for_project: bool = False) -> None:
        """Change the file in one write, keeping its comments. A value of None removes a setting."""
        import tomlkit

        values = {_known(key): checked(key, value) for key, value in values.items()}
        project = self._domains[0] if for_project and self._domains else None
        if for_project and not project:
            raise InvalidInput("This folder is not in a project. Change to a project's folder, or leave out --project.")
        for key in values:
            if project and not SETTINGS[key].per_project:
                raise InvalidInput(f"{key} cannot differ between projects. Set it without --project.")
            if key in ("project", "team-propose") and not project:
                raise InvalidInput(f"The setting {key} belongs to a folder. Set it there, with --project.")
        with Lock(self._home, "config"):
            exists = os.path.exists(self._home.config)
            table: Any = tomlkit.parse(read_text(self._home.config) if exists else "")
            document = table
            if project:
                table = table.setdefault("projects", tomlkit.table(is_super_table=True)).setdefault(project, {})
            for key, value in values.items():
                spelling = next((written for written in table if written.replace("_", "-") == key), key)
                if value is None:
                    table.pop(spelling, None)
                else:
                    table[spelling] = value
            write_atomically(self._home.config, tomlkit.dumps(document).encode())
        self._file = self._load()

    def _load(self) -> dict[str, Any]:
        try:
            settings = tomllib.loads(read_text(self._home.config))
        except FileNotFoundError:
            return {}
        except tomllib.TOMLDecodeError as error:
            raise InvalidInput(f"{self._home.config} is not valid TOML: {error}. Correct that line.") from None
        projects = settings.get("projects", {})
        if not (isinstance(projects, dict) and all(isinstance(table, dict) for table in projects.values())):
            raise InvalidInput(f'In {self._home.config}, write each project as a table: [projects."/its/folder"].')
        return settings

    def _project_tables(self) -> list[Mapping[str, object]]:
        """The tables named after this project, then those named after this folder or one above it."""
        projects = self._file.get("projects", {})
        folders = (name for name in projects if name.startswith("~") or paths.is_absolute(name))
        by_path = {paths.real(os.path.expanduser(name)): projects[name] for name in folders}
        enclosing = sorted((path for path in by_path if paths.is_within(self.folder, path)), key=len, reverse=True)
        return [projects[domain] for domain in self._domains if domain in projects] + [
            by_path[path] for path in enclosing
        ]


SETTINGS = {setting.key: setting for setting in vars(Config).values() if isinstance(setting, Setting)}


def checked(key: str, value: object, check: Parser | None = None) -> Any:
    """A value from a command, as the setting would hold it."""
    return None if value is None else _parse(_known(key), value, check)


def _known(key: str) -> str:
    if (spelled := key.replace("_", "-")) not in SETTINGS:
        raise NotFound(f"No setting {key!r}. Choose from: {', '.join(SETTINGS)}.")
    return spelled


def _lookup(table: Mapping[str, object], key: str) -> object:
    return table.get(key, table.get(key.replace("-", "_")))


def _parse(key: str, value: object, check: Parser | None, source: str | None = None) -> object:
    try:
        parsed = SETTINGS[key].parse(value)
        return check(parsed) if check else parsed
    except ValueError as error:
        given = "something else" if key.endswith(("-key", "-url")) else repr(value)
        fault = f"but {source} gives {given}. Correct it there." if source else f"and not {given}. Correct that."
        raise InvalidInput(f"{key} must be {error}, {fault}") from None
