"""Cluster rows with Splink, for `match_duplicates.py`. It needs the Python of .venv-peers.

Usage: python benchmarks/match_splink.py FILE...

Prints JSON with the CPU seconds and each row's cluster. The first column of a file is its id. The one
configuration follows Splink's tutorial, without knowledge of the columns, and is not tuned.
"""

import json
import sys
import time
from itertools import combinations

import pandas as pd
import splink.comparison_library as comparisons
from splink import DuckDBAPI, Linker, SettingsCreator, block_on


def main(paths: list[str]) -> None:
    start = time.process_time()
    frames = [pd.read_csv(path, dtype=object).iloc[:, 1:] for path in paths]
    for index, frame in enumerate(frames):
        frame["unique_id"] = range(offset := sum(map(len, frames[:index])), offset + len(frame))
    rows = pd.concat(frames)
    columns = sorted(rows.columns.drop("unique_id"), key=lambda name: -rows[name].nunique())
    settings = SettingsCreator(
        link_type="link_only" if len(frames) > 1 else "dedupe_only",
        comparisons=[
            comparisons.DamerauLevenshteinAtThresholds(name, [1, 2]).configure(
                term_frequency_adjustments=True
            )
            for name in columns
        ],
        blocking_rules_to_generate_predictions=[block_on(name) for name in columns[:4]],
    )
    database = DuckDBAPI()
    linker = Linker([database.register(frame) for frame in frames], settings)
    strict_rules = [block_on(*names) for names in combinations(columns[:4], 2)]
    linker.training.estimate_probability_two_random_records_match(strict_rules, recall=0.7)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=1)
    for name in columns[:2]:
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(name))
    predictions = linker.inference.predict(threshold_match_probability=0.5)
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(predictions, 0.5)
    labels = clusters.as_pandas_dataframe().sort_values("unique_id")["cluster_id"].astype(str).tolist()
    print(json.dumps({"seconds": time.process_time() - start, "clusters": labels}))


if __name__ == "__main__":
    main(sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
