"""Time lm-eval's `loglikelihood` at each batch size, excluding model loading and warm-up."""

import json
import sys
import time
from pathlib import Path

from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

job = json.loads(Path(sys.argv[1]).read_text())
results = []
for size in job["batch_sizes"]:
    model = HFLM(job["model"], dtype=job["dtype"], device=job["device"], batch_size=size)
    requests = [
        Instance("loglikelihood", {}, (model.apply_chat_template(messages) + prefill, option), 0)
        for messages, prefill, options in job["choices"]
        for option in options
    ]
    model.loglikelihood(requests[:1])
    start_time = time.perf_counter()
    scores = [score for score, _ in model.loglikelihood(requests)]
    results.append({"batch_size": size, "seconds": time.perf_counter() - start_time, "scores": scores})
Path(sys.argv[2]).write_text(json.dumps(results))
