"""What a host's MCP server and `lorebook search` cost, with a warm worker and with none; and what an idle worker holds.

python benchmarks/commands.py locomo10.json
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from common import (
    COMMAND,
    against_bare_python,
    conversation,
    lorebook,
    megabytes_of,
    messages,
    peak_megabytes,
    scratch_user,
)

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


def first_search(question: str, worker: str) -> None:
    """Start a server, and ask what a host asks up to the answer of its first search."""
    search = {"name": "memory_search", "arguments": {"query": question}}
    environment = os.environ | {"LOREBOOK_WORKER": worker}
    server = subprocess.Popen(
        [COMMAND, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, bufsize=0
    )
    steps = ("initialize", HELLO), ("notifications/initialized", {}), ("tools/list", {}), ("tools/call", search)
    replies = open(server.stdout.fileno(), "rb", closefd=False)  # noqa: SIM115
    for number, (method, params) in enumerate(steps):
        id = {} if method.startswith("notifications/") else {"id": number}
        server.stdin.write(json.dumps({"jsonrpc": "2.0", "method": method, "params": params} | id).encode() + b"\n")
        reply = json.loads(replies.readline()) if id else None
    assert "[lorebook:recall]" in reply["result"]["content"][0]["text"], reply
    megabytes[worker] = peak_megabytes(server.pid)
    server.kill()
    server.wait()


data, megabytes = [Path(path).resolve() for path in sys.argv[1:]], {}
with scratch_user() as home:
    sentences, questions = conversation(data)
    (rows := home / "rows.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in messages(sentences, 2000, "s")))
    lorebook("import", str(rows))
    lorebook("index")
    first_search(questions[0], "on")
    against_bare_python(
        {
            "mcp, first search": lambda round: first_search(questions[round], "on"),
            "the same, no worker": lambda round: first_search(questions[round], "off"),
            "lorebook search": lambda round: lorebook("search", questions[round]),
        },
        rounds=20,
    )
    print(f"a server's peak memory: {megabytes['on']:.0f} MB, and {megabytes['off']:.0f} MB with no worker")

    worker = json.loads(lorebook("worker", "status", "--json"))["pid"]
    busy = megabytes_of(worker, "VmRSS")
    lorebook("config", "set", "worker-idle", "30")
    time.sleep(15)
    print(f"the worker holds {busy:.0f} MB, and {megabytes_of(worker, 'VmRSS'):.0f} MB when it is idle")
    started = time.perf_counter()
    assert json.loads(lorebook("search", questions[0], "--json"))["mode"] == "hybrid"
    print(f"the next `lorebook search` takes {(time.perf_counter() - started) * 1000:.0f} ms")
