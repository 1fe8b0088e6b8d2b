import subprocess

from drivers import Claude


def test_claude_code_calls_a_tool_over_http_with_a_token(request, machine, model):
    claude = Claude(machine)
    entry = machine.lorebook("remember", "The staging port is 6543.", "--domain", "personal")["id"]
    token = machine.lorebook("token", "create", "claude", "--access", "read")["token"]
    server = subprocess.Popen(
        [*machine.program, "serve", "--port", "0"], env=machine.environment, stdout=subprocess.PIPE, text=True
    )
    request.addfinalizer(server.kill)
    url = next(word for word in server.stdout.readline().split() if word.endswith("/mcp."))[:-1]
    machine.run("claude", "mcp", "add", "--transport", "http", "lorebook", url, "-H", f"Authorization: Bearer {token}")
    model.on("", claude.memory_tool("memory_search", query="staging port"))

    first, *_, last = claude.ask("Which port?", "--allowedTools", "mcp__lorebook__memory_search")

    assert (entry in first, entry in last) == (False, True)
    assert "mcp__lorebook__memory_forget" not in first
