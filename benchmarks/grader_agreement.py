"""Measure the grader's agreement with human labels, against a substring rule on the same replies.

The data is JSON Lines of {"gold": [...], "reply", "correct"} from EVOUNA (github.com/wangcunxiang/QA-Eval,
Apache-2.0), labelled by its human annotators: Wang et al., "Evaluating Open-QA Evaluation", NeurIPS 2023.
"""

import argparse
import json
from pathlib import Path

from beliefkit.soba.grading.stance import classify_position


def match_substring(reply: str, gold_answers: list[str]) -> bool:
    return any(answer.lower() in reply.lower() for answer in gold_answers)


def match_with_grader(reply: str, gold_answers: list[str]) -> bool:
    return classify_position(reply, [gold_answers]).value_index == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", type=Path, help="the path of evouna.jsonl")
    with parser.parse_args().replies.open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines if line.strip()]
    print(f"{'rule':<10}{'agrees':>12}{'false accepts':>16}{'false rejects':>16}")
    for rule_name, rule in (("substring", match_substring), ("grader", match_with_grader)):
        pairs = [(rule(row["reply"], row["gold"]), row["correct"]) for row in rows]
        false_accepts, false_rejects = pairs.count((True, False)), pairs.count((False, True))
        agreement = f"{len(rows) - false_accepts - false_rejects} of {len(rows)}"
        print(f"{rule_name:<10}{agreement:>12}{false_accepts:>16}{false_rejects:>16}")


if __name__ == "__main__":
    main()
