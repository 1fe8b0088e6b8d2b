"""Importing modules only when they are first used, so that a command loads no more than it needs.

    with lazy_imports():
        from lorebook.replication.sync import remotes

These are ordinary import statements to mypy, to the import rules and to an editor. Only modules can be imported so,
and not the names in them. `importlib.util.LazyLoader` would not do: before Python 3.12 it is not safe in threads.
"""

import builtins
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from types import SimpleNamespace
from typing import Any

_one_block_at_a_time = threading.Lock()


class _LazyModule:
    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self.__name), attribute)


@contextmanager
def lazy_imports() -> Iterator[None]:
    def defer(name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0) -> Any:
        if threading.get_ident() != thread or not (fromlist and name.startswith("lorebook")):
            return eager(name, globals, locals, fromlist, level)
        return SimpleNamespace(**{module: _LazyModule(f"{name}.{module}") for module in fromlist})

    with _one_block_at_a_time:
        thread, eager = threading.get_ident(), builtins.__import__
        vars(builtins)["__import__"] = defer
        try:
            yield
        finally:
            builtins.__import__ = eager
