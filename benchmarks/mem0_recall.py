"""Run mem0 for `chat_answers.py`, which starts this script with a Python that has mem0ai.

The script reads a JSON job from stdin. It writes each question's memories, best first, and the model usage.
"""

import json
import os
import sys
from pathlib import Path

job, output_directory = json.load(sys.stdin), Path(sys.argv[1])
os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(output_directory))
os.environ.setdefault("OPENAI_API_KEY", "none")
# If this variable is set, mem0 calls OpenRouter instead of the configured server.
os.environ.pop("OPENROUTER_API_KEY", None)

from mem0 import Memory  # noqa: E402
from mem0.exceptions import LLMError  # noqa: E402

vector_store_config = {"path": str(output_directory / "vectors"), "embedding_model_dims": job["dimensions"]}
memory = Memory.from_config(
    {
        "llm": {
            "provider": "openai",
            "config": {"model": job["model"], "temperature": 0, "max_tokens": job["max_tokens"]},
        },
        "embedder": {"provider": "openai", "config": {"model": job["embedder"]}},
        "vector_store": {"provider": "qdrant", "config": vector_store_config},
        "history_db_path": str(output_directory / "history.db"),
    }
)
usage = {"calls": 0, "input_tokens": 0, "output_tokens": 0, "failures": 0}
create_completion = memory.llm.client.chat.completions.create


def create_metered_completion(**arguments):
    usage["calls"] += 1
    completion = create_completion(**arguments)
    usage["input_tokens"] += completion.usage.prompt_tokens
    usage["output_tokens"] += completion.usage.completion_tokens
    return completion


memory.llm.client.chat.completions.create = create_metered_completion
for turn in job["turns"]:
    try:
        message = {"role": turn["role"], "content": turn["text"]}
        memory.add([message], user_id="user", metadata={"date": turn["at"][:10]}, infer=job["infer"])
    except LLMError as error:
        usage["failures"] += 1
        print(error, file=sys.stderr)
memories = [
    [
        f"[{result['metadata']['date']}] {result['memory']}"
        for result in memory.search(question, filters={"user_id": "user"}, top_k=50)["results"]
    ]
    for question in job["questions"]
]
(output_directory / "found.json").write_text(
    json.dumps({"memories": memories, "usage": usage}), encoding="utf-8"
)
memory.vector_store.client.close()
