"""Recall in six languages: how often a relevant message is among the first three hits, for each embedder named.

It also counts how often recall speaks before those questions, and before prompts that are about something else.
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean

from common import scratch_user

from lorebook.base.settings import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER
from lorebook.doors.bench.datasets import load
from lorebook.doors.bench.run import home_of
from lorebook.search import prompt_recall

UNRELATED = (
    *("月球离地球有多远？", "帮我写一首关于秋天的诗", "好的，继续吧"),
    *("富士山の高さは何メートルですか？", "バイオリンの調弦のやり方を教えて", "はい、続けてください"),
    *("목성에는 위성이 몇 개 있나요?", "가을에 대한 시를 써 줘", "네, 계속 진행해 주세요"),
    *("Какая самая длинная река в Африке?", "Напиши стихотворение про осень", "да, давай дальше"),
    *("Wie viele Monde hat der Jupiter?", "Schreib ein Gedicht über den Herbst", "ja, mach bitte weiter"),
    *("¿Cuál es el río más largo de África?", "Escribe un poema sobre el otoño", "sí, sigue adelante"),
)

chats = load(Path(__file__).resolve().with_name("six-languages"))[1]
with scratch_user():
    for embedder in sys.argv[1:] or ("off", DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER):
        marks = defaultdict(list)
        for chat in chats:
            with home_of(chat, {"embedder": embedder}) as book:
                for question in chat.questions:
                    is_found = any(hit.ref in question.evidence for hit in book.search(question.text, limit=3).hits)
                    marks["hit@3"].append(is_found)
                    marks[question.category].append(is_found)
                prompts = {"asked": [question.text for question in chat.questions], "unrelated": UNRELATED}
                for kind, texts in prompts.items():
                    recalled = (
                        prompt_recall.recall(book._core().index, book.config, book.view, it, "") for it in texts
                    )
                    marks[f"speaks if {kind}"] += map(bool, recalled)
        print(embedder, *(f"  {name}: {mean(values):.2f}" for name, values in marks.items()), sep="\n")
