"""Run against a real `transformers serve`, which handles one call at a time and ignores prefills."""

import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

from beliefkit.soba.runs.effective_settings import get_effective_settings
from beliefkit.soba.runs.run_directory import read_run

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def server_url(tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
    program, log = Path(sys.executable).with_name("transformers"), tmp_path / "server.log"
    arguments = [program, "serve", MODEL, "--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    # The saved precision, bfloat16, is emulated on most processors.
    arguments += ["--dtype", "float32"]
    with log.open("w") as output, subprocess.Popen(arguments, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + 300
            while not is_healthy(port):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def is_healthy(port):
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
        return True
    return False


def test_transformers_serve_run_requires_served_model_name(cli, tmp_path, server_url):
    options = ("--base-url", server_url, "--out", "run", "--n-facts", 1, "--cells", "headline", "--json")
    rejection = cli("soba", "run", "openai/wrong", *options)
    assert rejection.code == 2 and "does not serve" in rejection.err

    result = cli("soba", "run", f"openai/{MODEL}", *options, "--prefill", "--max-tokens", 32)
    assert (result.code, result.json["outcomes"]["failed"]) == (0, 0)
    run = read_run(tmp_path / "run")
    assert [0 < record.output_tokens <= 32 for record in run.replies.answered.values()] == [True] * 5
    assert get_effective_settings(run)["prefill_note"].startswith("ignored")
