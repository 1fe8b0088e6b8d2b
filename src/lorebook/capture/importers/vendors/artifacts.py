"""Documents that the assistant wrote for the user: artifacts, canvases and research reports.

Each becomes a message of its own, where it was last changed. It is not joined to the reply beside it, which may be
stored already, and quoted by the positions of its characters.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from lorebook.base.values.formatting import clip
from lorebook.base.values.turns import Tally
from lorebook.capture.importers.vendors.trees import Node

_TITLE_CHARACTERS = 200


class _Version(NamedTuple):
    node: str
    title: str
    kind: str
    text: str


class Artifacts:
    """The latest version of each document of one conversation. `shown` takes a vendor's markup out of a text."""

    def __init__(self, tally: Tally, shown: Callable[[str], str] = str) -> None:
        self._tally, self._shown = tally, shown
        self._versions: dict[str, _Version] = {}
        self.latest = ""
        """The key of the document that was last written."""

    def text(self, key: str) -> str:
        return self._versions[key].text if key in self._versions else ""

    def write(self, key: str, node: str, text: object, title: object = None, kind: str = "Document") -> None:
        """`text` is the whole new version, or None if that cannot be worked out, as after an edit by the user."""
        if not isinstance(text, str):
            self._tally.skip("change to a document that could not be applied")
            return
        old, self.latest = self._versions.get(key), key
        if not old or old.text != text:
            self._tally.left_out["earlier version of a document"] += old is not None
            self._versions[key] = _Version(node, str(title or (old.title if old else "")), kind, text)

    def added_to(self, path: list[Node]) -> list[Node]:
        written: dict[str, dict[str, str]] = defaultdict(dict)
        for key, (id, title, kind, text) in self._versions.items():
            if text := self._shown(text).strip():
                label = f"{kind}: {clip(title, _TITLE_CHARACTERS)}" if title else kind
                written[id][key] = f"[{label}]\n{text}"
        nodes = []
        for node in path:
            nodes.append(node)
            for key, text in written[node.id].items():
                nodes.append(Node(f"{node.id}/{key}", node.id, node.time, "assistant", text))
        return nodes
