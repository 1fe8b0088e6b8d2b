"""How long each page of `lorebook gui` takes to answer, over 100,000 messages and 10,000 entries."""

import json
import statistics
import subprocess
import time
from datetime import date, timedelta

import httpx2
from common import COMMAND, lorebook, reuse_vectors, scratch_user

with scratch_user():
    from simulated import WORDS, live_a_year, words

    from lorebook import Lorebook

    lorebook("config", "set", "embedder", "off")
    with Lorebook.open(worker=False) as book:
        live_a_year(book.view.domain, 100_000)
        book.index()
        entry = book.search(type="decision").hits[0].id
    lorebook("maintain")
    lorebook("worker", "stop")
    lorebook("config", "unset", "embedder")
    reuse_vectors()
    pages = (
        "/ /?q={} /?q={}&role=user&since=30d /?host=codex /?role=user&status=open /sessions /session?id=s600".split()
    )
    pages += [f"/item?id={entry}", "/subjects", f"/subject?name={WORDS[0]}", "/graph", f"/graph?subject={WORDS[0]}"]
    pages += [f"/graph?as_of={date.today() - timedelta(100)}", "/open", "/review", "/persona", "/briefing", "/health"]
    pages += ["/files", "/review?queue=withdrawn"]
    pages += [f"/confirm/forget?id={entry}", f"/confirm/erase?id={entry}", f"/erasure?id={entry}", "/doctor"]
    with subprocess.Popen([COMMAND, "gui", "--port", "0", "--json"], stdout=subprocess.PIPE) as viewer:
        try:
            url = json.loads(b"".join(viewer.stdout.readline() for _ in range(3)))["url"]
            browser = httpx2.Client(base_url=url.partition("/?")[0], follow_redirects=True, timeout=120)
            browser.get(url)
            time.sleep(2)
            for page in pages:
                times = []
                for _ in range(3 if page.startswith(("/doctor", "/erasure")) else 20):
                    started = time.perf_counter()
                    browser.get(page.format(words(4)[:-2])).raise_for_status()
                    times.append(1000 * (time.perf_counter() - started))
                first, *rest = times
                print(f"{page:36} first {first:6.0f} ms, median {statistics.median(rest):5.0f}, most {max(rest):5.0f}")
        finally:
            viewer.terminate()
