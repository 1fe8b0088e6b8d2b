"""Searches at a steady rate against `lorebook serve`, with 50 tenants of 2,000 messages each.

    python benchmarks/server.py locomo10.json beam-100k.tar.gz [--database postgresql://…] [--replicas 2] [--rate 100]

Requests leave on schedule whether or not earlier ones were answered, and each is timed from when it was due. A
health check goes with them once a second. The first tenant is embedded, and the others reuse its vectors.
"""

import argparse
import asyncio
import json
import random
import shutil
import statistics
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

from common import COMMAND, conversation, messages, peak_megabytes, scratch_user

TENANTS, MESSAGES = 50, 2000


def fill(home: Path, database: str | None, sentences: list[str]) -> list[str]:
    """Return a token for each tenant."""
    postgres, tokens, embedded = connect(database) if database else None, [], None
    with (
        closing(postgres or SqliteAuthDatabase(Home(home))) as records,
        closing(Tenants(Home(home), postgres, 64)) as tenants,
    ):
        for name in (f"tenant-{number}" for number in range(TENANTS)):
            token, secret = Tokens(records).create("agent", name, "write", ["default"], ["personal"])
            rows = list(messages(sentences, MESSAGES, name))
            with tenants.use(name) as core:
                for session in sorted({row["session"] for row in rows}):
                    said = [row for row in rows if row["session"] == session]
                    Guest(core, token, ViewChoice(), lambda: False, lambda: None).add_messages(session, said)
                core.refresh()
                core.index.passages.catch_up()
                if embedded:
                    shutil.copy(embedded, core.store.state.derived_folder())
            while tenants.keep_up(name):
                pass
            embedded = embedded or next(Path(core.home.root).rglob("*.vectors"))
            tokens.append(secret)
    return tokens


async def load(
    ports: list[int], tokens: list[str], questions: list[str], rate: int, seconds: int
) -> dict[str, list[float]]:
    """Return the milliseconds of each answered search, refused search and health check.

    HTTP is spoken by hand: a client library would take a good part of the two cores that it shares.
    """
    idle, chance, start = {port: [] for port in ports}, random.Random(rate), time.perf_counter()
    times = defaultdict(list)

    async def call(port: int, route: str, token: str = "", body: str = "") -> tuple[bytes, dict]:
        reader, writer = idle[port].pop() if idle[port] else await asyncio.open_connection("127.0.0.1", port)
        writer.write(
            f"{route} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        result = json.loads(await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0])))
        idle[port].append((reader, writer))
        return head, result

    async def search(number: int, due: float) -> None:
        port, body = ports[(number + number // len(tokens)) % len(ports)], {"query": chance.choice(questions)}
        head, result = await call(port, "POST /v1/search", tokens[number % len(tokens)], json.dumps(body))
        if is_refused := head.startswith(b"HTTP/1.1 503"):
            assert b"retry-after" in head, head
        else:
            assert (result.get("mode"), result.get("warnings")) == ("hybrid", []), result
        times["refused" if is_refused else "answered"].append(1000 * (time.perf_counter() - due))

    async def check_health(port: int, due: float) -> None:
        assert (await call(port, "GET /health"))[1].get("ok")
        times["health checks"].append(1000 * (time.perf_counter() - due))

    async with asyncio.TaskGroup() as requests:
        for number in range(rate * seconds):
            await asyncio.sleep((due := start + number / rate) - time.perf_counter())
            requests.create_task(search(number, due))
            if number % rate == 0:
                requests.create_task(check_health(ports[number // rate % len(ports)], due))
    for _, writer in (connection for connections in idle.values() for connection in connections):
        writer.close()
    return times


def describe(times: list[float]) -> str:
    p95 = sorted(times)[len(times) * 95 // 100]
    return f"{len(times):,}, median {statistics.median(times):.0f} ms, p95 {p95:.0f} ms"


def processor_seconds(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / 100


parser = argparse.ArgumentParser()
parser.add_argument("data", nargs="+", type=lambda path: Path(path).resolve())
parser.add_argument("--database", help="An empty one.")
parser.add_argument("--replicas", type=int, default=1, help="More than one needs a database.")
parser.add_argument("--rate", type=int, nargs="+", default=[100, 400], help="Searches a second.")
parser.add_argument("--seconds", type=int, default=30, help="How long each rate is held.")
options = parser.parse_args()
with scratch_user() as user, ExitStack() as stack:
    from lorebook.base.home import Home
    from lorebook.doors.server.database import SqliteAuthDatabase, connect
    from lorebook.doors.server.guest import Guest, ViewChoice
    from lorebook.doors.server.tenants import Tenants
    from lorebook.doors.server.tokens import Tokens

    sentences, questions = conversation(options.data)
    homes, servers, ports = [user / f"replica-{number}" for number in range(options.replicas)], [], []
    tokens = fill(homes[0], options.database, sentences)
    for home in homes[1:]:
        shutil.copytree(homes[0], home)
    print(f"{sum(file.stat().st_size for file in homes[0].rglob('*')) / 2**20:,.0f} MB on a replica's disk")
    for home in homes:
        database = ["--database", options.database] if options.database else []
        command = [COMMAND, "--home", home, "serve", "--port", "0", *database]
        servers.append(
            stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        )
        stack.callback(servers[-1].terminate)
        ports.append(int(servers[-1].stdout.readline().split(b",")[0].rpartition(b":")[2]))
    time.sleep(3)
    asyncio.run(load(ports, tokens, questions, 20, 5 * len(ports)))
    for rate in options.rate:
        before = sum(processor_seconds(server.pid) for server in servers)
        times = asyncio.run(load(ports, tokens, questions, rate, options.seconds))
        cost = 1000 * (sum(processor_seconds(server.pid) for server in servers) - before) / len(times["answered"])
        print(f"{rate} a second, {cost:.1f} ms of processor time for each answer")
        for outcome in sorted(times):
            print(f"  {outcome}: {describe(times[outcome])}")
    print(f"a replica's peak memory: {peak_megabytes(servers[0].pid):,.0f} MB")
