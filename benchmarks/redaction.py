"""What redaction finds and spares in a model-labelled set, and whether it and our other patterns take linear time."""

import random
import time
from collections import Counter
from collections.abc import Callable

from redaction_set import IN_CONTEXT, LOOK_ALIKES, TOKENS, fill, look_alikes, secrets

from lorebook.base.redaction import clean
from lorebook.base.values.citations import ids_in
from lorebook.base.values.references import references_in
from lorebook.capture.importers import markdown
from lorebook.capture.importers.vendors import chatgpt, claude, grok
from lorebook.hosts.claude.hook import typed
from lorebook.hosts.openclaw.messages import unwrapped
from lorebook.personas.generated_blocks import user_text
from lorebook.personas.merging import outline
from lorebook.replication.team import files
from lorebook.search.analysis import analyse
from lorebook.search.passage_splitting import cut
from lorebook.search.query import Query

SIZE = 20_000
_NOISE = 0.002
"""Seconds. Below this a time says more about the machine than about the pattern."""

# Each is repeated, alone and after each opening. They begin something that a pattern looks for, and never end it.
FILLERS = [*"a1A \n\t-_./:=@[<\"'`~\\“†", "aB", "a.", "a/", "a:1", " \n", "\\n", "a1-", "日本"]
PATTERNS: dict[str, tuple[Callable[[str], object], list[str]]] = {
    "terms": (analyse, []),
    "passages": (cut, ["```", "```\n", ". "]),
    "queries": (Query, ["in May ", "2024 "]),
    "citations": (lambda text: (list(references_in(text)), ids_in(text)), ["[a@0123456:", "a.py:", "\n- ["]),
    "lines of a note": (outline, ["```", "```a\n"]),
    "generated blocks": (user_text, ["<!-- BEGIN LOREBOOK SNAPSHOT -->\n", "<!--"]),
    "Reclaw's blocks": (lambda text: markdown._RECLAW.sub("", text), ["<!-- BEGIN RECLAW A -->"]),
    "team files": (lambda text: (files._FRONT_MATTER.fullmatch(text), files._fields(text)), ["---\n", "a: b"]),
    "Claude Code's prompts": (typed, ['<pasted_content id="']),
    "OpenClaw's prompts": (unwrapped, ["<", "recall", "<recall>", "<recall></recall>", "A (untrusted):\n```json\n"]),
    "ChatGPT's markup": (lambda text: chatgpt._OLD_CITATION.sub("", chatgpt._SPAN.sub("", text)), ["【", "\ue200"]),
    "Claude.ai's notices": (lambda text: claude._NOTICE.sub("", text), ["```", "```This block is not supported"]),
    "Grok's cards": (lambda text: grok._CARD.sub("", text), ["<grok:render", "<grok:render>"]),
}


def accuracy() -> None:
    chance = random.Random(1)
    hidden, spared = list(secrets(chance)), list(look_alikes(chance))
    missed = Counter(kind for kind, text, secret in hidden if _leaks(secret, clean(text)))
    alarms = Counter(template for template, text in spared if clean(text) != text)
    print(f"Removed {len(hidden) - missed.total()} of {len(hidden)} secrets, {1 - missed.total() / len(hidden):.1%}.")
    print(f"  Missed: {dict(missed)}")
    print(f"Changed {alarms.total()} of {len(spared)} look-alikes, {alarms.total() / len(spared):.1%}.")
    print(f"  Changed: {dict(alarms)}")


def _leaks(secret: str, text: str) -> bool:
    """Eight of its characters in a row are too many."""
    return any(secret[at : at + 8] in text for at in range(max(1, len(secret) - 7)))


def hostile_to_redaction() -> list[str]:
    """What stands before each kind of secret and look-alike, and our own markers."""
    starts = {text.replace("[[", "").partition("<<")[0] for text in (*TOKENS.values(), *IN_CONTEXT.values())}
    starts |= {text.partition("<<")[0] for text in LOOK_ALIKES}
    key = fill("-----BEGIN <<private>>-----", random.Random(1))
    starts |= {"<private ", "<private>", "a<Private>", "[lorebook:recall]", key, "eyJ", "key", "://a:", "${token:-"}
    starts |= {"mysql -", 'curl -u "', "| echo ", '| echo "', "name: token value:", "password: a1", "sudo -S <<<"}
    return sorted(starts - {""})


def linearity(name: str, function: Callable[[str], object], openings: list[str]) -> None:
    """Ten times the text takes ten times as long if the work is linear, and a hundred times if it is quadratic."""

    def seconds(opening: str, unit: str, size: int) -> float:
        text, started = f"{opening}{unit * (size // len(unit))}\x01x", time.process_time()
        function(text)
        return max(time.process_time() - started, 1e-9)

    pairs = [(opening, unit) for opening in ("", *openings) for unit in (*FILLERS, opening) if unit]
    pairs += [(one, other) for one in openings[:5] for other in openings[:5]]
    slowest = sorted(pairs, key=lambda pair: seconds(*pair, SIZE))[-12:]
    times = {pair: [min(seconds(*pair, size) for _ in range(2)) for size in (SIZE, 10 * SIZE)] for pair in slowest}
    ratio, pair = max((large / max(small, _NOISE / 10), pair) for pair, (small, large) in times.items())
    most = max(large for _, large in times.values())
    print(f"{name:22}{len(pairs):5} texts, at worst {most * 1000:5.0f} ms and {ratio:5.1f}x  {pair!r:.50}", flush=True)


if __name__ == "__main__":
    accuracy()
    print(f"Processor time for {10 * SIZE:,} characters, and its ratio to that for {SIZE:,}:")
    linearity("redaction", clean, hostile_to_redaction())
    for name, (function, openings) in PATTERNS.items():
        linearity(name, function, openings)
