"""`beliefkit mcp` as a subprocess, driven by the SDK's client."""

import asyncio
import json
import signal
import subprocess
import sys

from mcp import Client, StdioServerParameters

from beliefkit import Store

COMMAND = ["-m", "beliefkit", "mcp", "--db"]


def launch_client(db, *flags, **options):
    return Client(StdioServerParameters(command=sys.executable, args=[*COMMAND, str(db), *flags]), **options)


def test_concurrent_processes_lose_no_writes(tmp_path):
    db, writers = tmp_path / "memory.db", ["a", "b", "c", "d"]

    async def write_claims(name, start_barrier):
        async with launch_client(
            db, "--source", name, "--agent", f"bot-{name}", "--namespace", "team"
        ) as client:
            await start_barrier.wait()
            for index in range(200):
                claim = {"entity": f"item/{index % 50}", "key": "code", "value": f"{name}-{index}"}
                result = await client.call_tool("write_fact", claim)
                assert not result.is_error, result.content

    async def run_concurrently():
        start_barrier = asyncio.Barrier(len(writers))
        await asyncio.gather(*(write_claims(name, start_barrier) for name in writers))

    asyncio.run(run_concurrently())
    with Store(db, namespace="team") as store:
        rows = [json.loads(line) for line in store.export(claims=True).splitlines()]
    assert sorted((row["source"], row["agent"], row["value"]) for row in rows if "agent" in row) == sorted(
        (name, f"bot-{name}", f"{name}-{index}") for name in writers for index in range(200)
    )


def test_read_only_server_never_writes(tmp_path):
    db = tmp_path / "memory.db"

    async def call_tools():
        async with launch_client(db, "--read-only", "--iranti", mode="legacy") as client:
            tools = (await client.list_tools()).tools
            assert all(tool.annotations.read_only_hint for tool in tools)
            assert any(tool.name.startswith("iranti_") for tool in tools)
            claim = {"entity": "ada", "key": "city", "value": "Porto", "source": "ada"}
            assert (await client.call_tool("write_fact", claim)).is_error
            assert (await client.call_tool("search_facts", {"query": "city"})).content[0].text == "[]"
            assert list(tmp_path.iterdir()) == []
            with Store(db) as store:
                store.write(**claim)
            return await client.call_tool("search_facts", {"query": "city"})

    assert [hit["value"] for hit in asyncio.run(call_tools()).structured_content["result"]] == ["Porto"]


def test_stdout_contains_only_protocol_messages_until_sigint(tmp_path):
    initialize_params = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    command, pipe = [sys.executable, *COMMAND, tmp_path / "memory.db", "--source", "sam"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as server:
        request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": initialize_params}
        print(json.dumps(request), file=server.stdin, flush=True)
        assert "these sources only: sam" in json.loads(server.stdout.readline())["result"]["instructions"]
        server.send_signal(signal.SIGINT)
        server.wait(timeout=30)
        assert server.stdout.read() == ""
        assert "no database" in server.stderr.read()


def test_invalid_options_fail_before_serving(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("This is not a database. " * 20)
    for flags, cause in [(["--db", "notes.txt"], "notes.txt"), (["--source", " "], "source is blank")]:
        result = cli("mcp", *flags)
        assert (bool(result.code), result.out) == (True, "")
        assert cause in result.err
