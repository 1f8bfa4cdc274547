"""Time crowd-kit's Dawid-Skene on each data set's votes, excluding data frame construction."""

import json
import sys
import time
from pathlib import Path
from statistics import median

import pandas as pd
from crowdkit.aggregation import DawidSkene

job = json.loads(Path(sys.argv[1]).read_text())
results = {}
for name, votes in job["sets"].items():
    # The votes are integers, which pandas groups fastest.
    frame = pd.DataFrame(votes, columns=["task", "worker", "label"])
    seconds = []
    for _ in range(job["rounds"]):
        start_time = time.perf_counter()
        labels = DawidSkene(n_iter=100).fit_predict(frame)
        seconds.append(time.perf_counter() - start_time)
    results[name] = {"seconds": median(seconds), "labels": labels.sort_index().tolist()}
Path(sys.argv[2]).write_text(json.dumps(results))
