"""Fit the classifier that finds replaced notes, and write its weights into the package.

Usage: python benchmarks/train_note_classifier.py [--cache FILE]

It trains on the pairs in note_training, and on each note of its memories with the most similar earlier
notes. The thresholds are set on cross-validated scores, by the share of compatible pairs that exceed them.
"""

import argparse
import json
import shelve
import tomllib
import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from beliefkit.memory.notes import classifier
from beliefkit.models.defaults import LOCAL_TEXT_EMBEDDER
from beliefkit.models.load import load_embedder, load_pair_encoder

DIRECTORY = Path(__file__).parent
FOLD_COUNT, L2_PENALTY = 5, 100
FALSE_CONFLICT_RATE, FALSE_DOUBT_RATE = 0.015, 0.04


class Example(NamedTuple):
    texts: tuple[str, str]
    label: str
    group: str
    """Examples of one group share a note, and so are in one fold."""


def load_examples(similarity):
    """Return the training examples, without those that share a sentence with a test set."""
    test_texts = {
        text.casefold()
        for path in DIRECTORY.glob("note_pairs*.toml")
        for pairs in tomllib.loads(path.read_text(encoding="utf-8")).values()
        for pair in pairs
        for text in pair
    }
    examples = []
    for path in sorted(DIRECTORY.glob("note_training/*.toml")):
        document = tomllib.loads(path.read_text(encoding="utf-8"))
        for notes in document.pop("memories", ()):
            examples += (Example(pair, "neighbours", notes[0]) for pair in iter_neighbours(notes, similarity))
        examples += (Example(tuple(pair), label, pair[0]) for label in document for pair in document[label])
    return [example for example in examples if test_texts.isdisjoint(map(str.casefold, example.texts))]


def iter_neighbours(notes, similarity):
    for index, note in enumerate(notes):
        ranked = sorted(((similarity(earlier, note), earlier) for earlier in notes[:index]), reverse=True)
        for score, earlier in ranked[: classifier.MAX_COMPARED_NOTES]:
            if score >= classifier.MIN_SIMILARITY:
                yield earlier, note


def compute_features(pairs, similarity, stored_rows):
    keys = list(map(json.dumps, pairs))
    if missing := {key: pair for key, pair in zip(keys, pairs, strict=True) if key not in stored_rows}:
        rows = classifier.build_features(load_pair_encoder(), similarity, list(missing.values()))
        stored_rows.update(zip(missing, rows, strict=True))
    return np.array([stored_rows[key] for key in keys], np.float64)


def fit_logistic_regression(features, targets):
    """Return the coefficients and the intercept. The penalty applies to standardized features."""
    means, scales = features.mean(0), features.std(0)
    inputs = np.column_stack([(features - means) / scales, np.full(len(features), 100)])

    def compute_loss(weights):
        scores = inputs @ weights
        loss = np.logaddexp(0, scores).sum() - scores @ targets + L2_PENALTY * weights @ weights / 2
        return loss, inputs.T @ (expit(scores) - targets) + L2_PENALTY * weights

    weights = minimize(compute_loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x
    coefficients = weights[:-1] / scales
    return coefficients, 100 * weights[-1] - means @ coefficients


def cross_validate(features, targets, folds):
    scores = np.zeros(len(targets))
    for fold in range(FOLD_COUNT):
        coefficients, intercept = fit_logistic_regression(features[folds != fold], targets[folds != fold])
        scores[folds == fold] = features[folds == fold] @ coefficients + intercept
    return scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", help="Keep the features in this file.")
    arguments, embedder = parser.parse_args(), load_embedder(LOCAL_TEXT_EMBEDDER)
    embed_text = cache(lambda text: np.array(embedder.embed([text])[0]))

    def compute_similarity(first, second):
        return float(embed_text(first) @ embed_text(second))

    pairs, labels, groups = zip(*load_examples(compute_similarity), strict=True)
    with shelve.open(arguments.cache) if arguments.cache else shelve.Shelf({}) as stored_rows:
        features = compute_features(pairs, compute_similarity, stored_rows)
    labels, folds = np.array(labels), np.array([zlib.crc32(group.encode()) % FOLD_COUNT for group in groups])
    scores = cross_validate(features, labels == "replacements", folds)
    thresholds = np.quantile(scores[labels == "compatible"], [1 - FALSE_DOUBT_RATE, 1 - FALSE_CONFLICT_RATE])
    print("| Pairs | Count | Doubtful, % | Conflict, % |\n|---|--:|--:|--:|")
    for label in sorted(set(labels)):
        counts = np.bincount(np.digitize(scores[labels == label], thresholds), minlength=3)
        _, doubtful, conflict = 100 * counts / counts.sum()
        print(f"| {label} | {counts.sum()} | {doubtful:.1f} | {conflict:.1f} |")
    coefficients, intercept = fit_logistic_regression(features, labels == "replacements")
    weights = classifier.Weights(coefficients.round(5).tolist(), *(thresholds - intercept).round(4).tolist())
    Path(classifier.__file__).with_name(classifier.WEIGHTS_FILE).write_text(
        json.dumps(weights._asdict()) + "\n"
    )


if __name__ == "__main__":
    main()
