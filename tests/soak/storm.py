"""Writers that use two homes while their commands and the workers are killed, and what they were promised."""

import json
import os
import random
import signal
import socket
import struct
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from itertools import count

from launcher import work_of
from scene import SEED, stop_payload

from lorebook.app.worker import client
from lorebook.base import system
from lorebook.base.home import Home

from support.helpers import files_holding, said, write_lines

TARGETS = ("hook", "worker", "remember", "import", "distill", "erase", "sync")
_MOST_WORK_ON_WAKING = 0.05


class Storm:
    """`kills` counts only the processes that were alive. Every text is one word, which no other holds."""

    def __init__(self, homes, kills):
        self.homes = homes
        self.share = -(-kills // len(TARGETS))
        self.kills, self.finished, self.work = Counter(), Counter(), {}
        self.messages, self.entries, self.erased, self.unacknowledged = set(), set(), set(), set()
        self.is_over = threading.Event()
        self.hunting, self.distilling = threading.Lock(), threading.Lock()

    def wanted(self):
        return [target for target in TARGETS if self.kills[target] < self.share]


class Writer:
    def __init__(self, storm, number, launcher):
        self._storm, self._launcher = storm, launcher
        self._random = random.Random(f"{SEED} {number}")
        self._words = (f"w{number}n{serial}z" for serial in count())

    def run(self):
        storm = self._storm
        try:
            while (wanted := storm.wanted()) and not storm.is_over.is_set():
                # Those that lag are favoured, so that all go on to the end.
                (target,) = self._random.choices(wanted, [storm.share - storm.kills[one] + 1 for one in wanted])
                getattr(self, f"_{target}")(self._random.choice(storm.homes))
        finally:
            storm.is_over.set()

    def _try(self, target, home, *arguments, input="", may_kill=True, excuse=None):
        """The command's outcome, or None if it was killed. It may fail only with the `excuse`."""
        storm, usual = self._storm, self._storm.work.get(target)
        # Some are spared, or the aim would not follow the work as the homes grow.
        is_aimed = may_kill and usual and target in storm.wanted() and self._random.random() < 0.85
        kill_after = self._random.uniform(0, 1.1 * usual) if is_aimed else None
        outcome = self._launcher.run("--home", home, *arguments, input=input, kill_after=kill_after)
        if outcome.was_killed:
            storm.kills[target] += 1
            return None
        if not (excuse and outcome.status == 1 and excuse in outcome.stderr):
            assert outcome.status == 0, (arguments, outcome)
            storm.finished[target] += 1
            # Long runs are the ones that get killed, so a short one may lower the aim only a little.
            storm.work[target] = max(outcome.work, 0.95 * (usual or 0))
        return outcome

    def _insist(self, *arguments, **options):
        """As a user would: again, until it is done."""
        for may_kill in (True, True, False):
            if outcome := self._try(*arguments, may_kill=may_kill, **options):
                return outcome
        raise AssertionError(f"Something else killed {arguments}")

    def _store(self, promised, words, *arguments, **options):
        """Some who are cut off give up, and the others send the same again."""
        self._storm.unacknowledged.update(words)
        if self._random.choice((self._try, self._insist))(*arguments, **options):
            promised.update(words)

    def _hook(self, home):
        word = next(self._words)
        self._store(self._storm.messages, [word], "hook", home, "hook", "claude", input=stop_payload(word, word))

    def _remember(self, home):
        word = next(self._words)
        self._store(self._storm.entries, [word], "remember", home, "remember", word)

    def _import(self, home):
        words = [next(self._words) for _ in range(8)]
        file = write_lines(home.parent / f"{words[0]}.jsonl", said(*words, session=f"s-{words[0][::-1]}"))
        self._store(self._storm.messages, words, "import", home, "import", file)

    def _distill(self, _):
        """On one machine only: two that have not yet synced may each distill the same import."""
        self._import(home := self._storm.homes[0])
        # A second at once would only be refused, and killing it would prove nothing.
        with self._storm.distilling:
            self._try("distill", home, "distill", "--all", "--since", "2026-01-01", excuse="running already")

    def _sync(self, home):
        self._try("sync", home, "sync")

    def _erase(self, home):
        word = next(self._words)
        id = json.loads(self._insist("remember", home, "remember", word, "--json").stdout)["id"]
        if self._random.random() < 0.5:
            self._sync(home)
        self._insist("erase", home, "forget", id, "--erase", "--yes", excuse="erased already")
        assert files_holding(home, word) == []
        self._storm.erased.add(word)

    def _worker(self, home):
        """One at a time, so that no worker is counted twice. Only one that is working is killed."""
        self._hook(home)
        if not self._storm.hunting.acquire(blocking=False):
            self._remember(home)
            return
        try:
            with suppress(OSError):
                pid = _listener(home)
                limit = work_of(pid) + self._random.uniform(0.002, _MOST_WORK_ON_WAKING)
                # The other writers bring it work meanwhile.
                for _ in range(1000):
                    if work_of(pid) >= limit:
                        self._kill_worker(home, pid)
                        break
                    time.sleep(0.001)
        finally:
            self._storm.hunting.release()

    def _kill_worker(self, home, pid):
        if _listener(home) == pid:
            os.kill(pid, signal.SIGKILL)
            self._storm.kills["worker"] += 1
            with suppress(OSError):
                while _listener(home) == pid:
                    time.sleep(0.01)


def _listener(home):
    """The worker of a home. Asking it would wait until it is between two jobs."""
    if (connection := system.connect(client.address(Home(home)), 10)) is None:
        raise ConnectionRefusedError
    with closing(connection):
        return struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
