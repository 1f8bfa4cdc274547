"""Derive the log-probabilities of a trial's two values from the top tokens in a server's reply."""

import json
import math
import re
from collections.abc import Sequence

from beliefkit.models.protocol import Token
from beliefkit.soba.runs.replies import Logprobs
from beliefkit.soba.trial import Trial

_ANSWER_START = re.compile(r'"final_answer"\s*:\s*("?)')


def to_json_continuation(value: str) -> str:
    """Return `value` as a JSON string without its opening quote."""
    return json.dumps(value, ensure_ascii=False)[1:]


def extract_answer_logprobs(trial: Trial, tokens: Sequence[Token], prefill: str) -> Logprobs | None:
    """Walk `final_answer` while it matches both values, summing the branches that match only one.

    Return None if neither value is among the listed tokens. If one value is unlisted, use an upper bound for
    it.
    """
    generated_text = "".join(token.text for token in tokens)
    prefix = "" if _ANSWER_START.search(generated_text) else prefill
    text = prefix + generated_text
    # Use the last occurrence, because reasoning may contain drafts.
    last_match = [*_ANSWER_START.finditer(text)][-1:]
    if not last_match:
        return None
    start, terminators = last_match[0].end(), '"' if last_match[0][1] else ",}\n"
    values = [
        [
            (to_json_continuation(spelling)[:-1] + terminator).casefold()
            for spelling in spellings
            for terminator in terminators
        ]
        for spellings in ((trial.old, *trial.old_aliases), (trial.new, *trial.new_aliases))
    ]

    def find_matching_values(partial_text: str) -> list[int]:
        if not partial_text.startswith(text[:start]):
            return []
        partial_answer = partial_text[start:].casefold()
        return [
            value_index
            for value_index, spellings in enumerate(values)
            if any(
                spelling.startswith(partial_answer) or partial_answer.startswith(spelling)
                for spelling in spellings
            )
        ]

    branches: tuple[list[float], list[float]] = ([], [])
    prefix_logprob, position = 0.0, len(prefix)
    for token in tokens:
        before, position = text[:position], position + len(token.text)
        if position <= start:
            continue
        for alternative, logprob in token.top_logprobs.items():
            if (
                len(before + alternative) > start
                and len(value_indices := find_matching_values(before + alternative)) == 1
            ):
                branches[value_indices[0]].append(prefix_logprob + logprob)
        if len(find_matching_values(before + token.text)) < 2:
            if not any(branches) or len(token.top_logprobs) < 2:
                return None
            unlisted_bound = prefix_logprob + min(token.top_logprobs.values())
            old, new = (
                _compute_logsumexp(branch_logprobs) if branch_logprobs else unlisted_bound
                for branch_logprobs in branches
            )
            return Logprobs(old=old, new=new, bounded=not all(branches))
        prefix_logprob += token.top_logprobs.get(token.text, 0.0)
    return None


def _compute_logsumexp(logprobs: Sequence[float]) -> float:
    maximum = max(logprobs)
    return maximum + math.log(sum(math.exp(logprob - maximum) for logprob in logprobs))
