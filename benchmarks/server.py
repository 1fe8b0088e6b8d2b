"""Searches at a steady rate against `lorebook serve`, with 50 tenants of 2,000 messages each.

    python benchmarks/server.py locomo10.json beam-100k.tar.gz [--database postgresql://…] [--replicas 2] [--rate 100]

Requests leave on schedule whether or not earlier ones were answered, and each is timed from when it was due. The
first tenant is embedded, and the others reuse its vectors.
"""

import argparse
import asyncio
import json
import random
import shutil
import statistics
import subprocess
import time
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
                    Guest(core, token, ViewChoice(), is_mirror=lambda: False).add_messages(session, said)
                core.refresh()
                core.index.passages.catch_up()
                if embedded:
                    shutil.copy(embedded, core.store.state.derived_folder())
            while tenants.keep_up(name):
                pass
            embedded = embedded or next(Path(core.home.root).rglob("*.vectors"))
            tokens.append(secret)
    return tokens


async def load(ports: list[int], tokens: list[str], questions: list[str], rate: int, count: int) -> list[float]:
    """HTTP is spoken by hand: a client library would take a good part of the two cores that it shares."""
    idle, chance, start = {port: [] for port in ports}, random.Random(rate), time.perf_counter()

    async def search(number: int, due: float) -> float:
        port = ports[(number + number // len(tokens)) % len(ports)]
        reader, writer = idle[port].pop() if idle[port] else await asyncio.open_connection("127.0.0.1", port)
        body = json.dumps({"query": chance.choice(questions)})
        writer.write(
            f"POST /v1/search HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {tokens[number % len(tokens)]}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        result = json.loads(await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0])))
        assert result.get("mode") == "hybrid", result
        assert (len(result["hits"]), result["warnings"]) == (10, []), result["warnings"]
        idle[port].append((reader, writer))
        return 1000 * (time.perf_counter() - due)

    searches = []
    for number in range(count):
        await asyncio.sleep((due := start + number / rate) - time.perf_counter())
        searches.append(asyncio.create_task(search(number, due)))
    return await asyncio.gather(*searches)


def processor_seconds(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / 100


parser = argparse.ArgumentParser()
parser.add_argument("data", nargs="+", type=lambda path: Path(path).resolve())
parser.add_argument("--database", help="An empty one.")
parser.add_argument("--replicas", type=int, default=1, help="More than one needs a database.")
parser.add_argument("--rate", type=int, nargs="+", default=[100], help="Searches a second; each is held for 30 s.")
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
    asyncio.run(load(ports, tokens, questions, 20, 2 * TENANTS * len(ports)))
    for rate in options.rate:
        before = sum(processor_seconds(server.pid) for server in servers)
        times = asyncio.run(load(ports, tokens, questions, rate, 30 * rate))
        cost = 1000 * (sum(processor_seconds(server.pid) for server in servers) - before) / len(times)
        p95, median = statistics.quantiles(times, n=20)[-1], statistics.median(times)
        print(f"{rate} a second: median {median:.0f} ms, p95 {p95:.0f} ms, {cost:.1f} ms of processor time each")
    print(f"a replica's peak memory: {peak_megabytes(servers[0].pid):,.0f} MB")
