import os
import re
import subprocess
import sys

LOAD_SCRIPT = "from beliefkit.models.load import load_embedder as load; [load(%r) for _ in range(2)]"
EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def test_download_progress_is_printed_only_when_not_cached(tmp_path):
    process = subprocess.run(
        [sys.executable, "-c", LOAD_SCRIPT % EMBEDDING_MODEL],
        env=os.environ | {"HF_HUB_CACHE": str(tmp_path)},
        capture_output=True,
        text=True,
        check=True,
    )
    percentages = re.findall(rf"^Downloading {EMBEDDING_MODEL}: (\d+)% of 91 MB$", process.stderr, re.M)
    assert (percentages[0], percentages[-1], percentages.count("0")) == ("0", "100", 1)
    assert process.stdout == ""
