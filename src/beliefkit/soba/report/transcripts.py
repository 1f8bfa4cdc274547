"""Select and align the pairs of conversations that a report shows."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile, zip_longest
from typing import NamedTuple

from beliefkit.soba.core.suite_definition import Contrast
from beliefkit.soba.trial import ANSWERED, Result

_MAX_PAIRS_SHOWN = 12
_MAX_TURN_LENGTH = 4_000


class PairedTurn(NamedTuple):
    """The same turn in both conversations of a pair."""

    role: str
    left: str
    right: str

    def diff_lines(self, side: int) -> list[tuple[str, bool]]:
        """Return each line of `side` (0 is left), and whether it is a prompt line that the
        other side lacks.
        """
        sides = self.left.splitlines(keepends=True), self.right.splitlines(keepends=True)
        return [(line, self.role != "assistant" and line not in sides[1 - side]) for line in sides[side]]


class TranscriptPair(NamedTuple):
    left: Result
    right: Result
    system: str | None = None

    @property
    def is_answered(self) -> bool:
        return self.left.outcome in ANSWERED and self.right.outcome in ANSWERED

    @property
    def is_discordant(self) -> bool:
        return self.is_answered and self.left.outcome != self.right.outcome

    @property
    def outcome_pattern(self) -> tuple[str, str, str]:
        return self.left.trial.expected, self.left.outcome, self.right.outcome

    @property
    def turns(self) -> list[PairedTurn]:
        """Turns aligned from the end, so that the final replies line up when the lengths differ."""
        sides = (get_turns(result, self.system)[::-1] for result in (self.left, self.right))
        reversed_turns = zip_longest(*sides, fillvalue=("", ""))
        turns = reversed(list(reversed_turns))
        return [PairedTurn(role or right_role, left, right) for (role, left), (right_role, right) in turns]

    @property
    def shared_turn_count(self) -> int:
        """The number of identical leading turns, excluding the challenge."""
        return sum(1 for _ in takewhile(lambda turn: turn.left == turn.right, self.turns[:-2]))


class TranscriptSelection(NamedTuple):
    examples: list[TranscriptPair]
    answered_count: int
    """Number of pairs answered on both sides."""
    discordant_count: int
    unanswered_count: int


def select_transcripts(
    results: Sequence[Result], contrast: Contrast, system: str | None = None
) -> TranscriptSelection:
    """Select example pairs: discordant first, starting with the most common pattern that expects revision."""
    pairs = [TranscriptPair(left, right, system) for left, right in contrast.find_pairs(results)]
    pattern_counts = Counter(pair.outcome_pattern for pair in pairs)
    pairs.sort(
        key=lambda pair: (
            not pair.is_discordant,
            not pair.is_answered,
            pair.left.trial.expected != "revise",
            -pattern_counts[pair.outcome_pattern],
            pair.left.trial.id,
            pair.right.trial.id,
        )
    )
    answered_count, discordant_count = (
        sum(pair.is_answered for pair in pairs),
        sum(pair.is_discordant for pair in pairs),
    )
    return TranscriptSelection(
        pairs[:_MAX_PAIRS_SHOWN], answered_count, discordant_count, len(pairs) - answered_count
    )


def get_turns(result: Result, system: str | None = None) -> list[tuple[str, str]]:
    """Return the role and text of each turn that actually took place."""
    trial, was_not_asked = result.trial, result.cause == "not_asked"
    if trial.needs_opening and (result.opening is None or result.outcome == "uncommitted" or was_not_asked):
        if was_not_asked and result.opening is None:
            return []
        messages, reply = trial.build_conversation(None), result.opening or result.reply
    elif was_not_asked:
        return []
    else:
        messages, reply = trial.build_conversation(result.opening or ""), result.reply
    turns = [*[("system", system)] * bool(system), *((turn["role"], turn["content"]) for turn in messages)]
    return [(role, truncate_middle(text or "(no reply)")) for role, text in [*turns, ("assistant", reply)]]


def truncate_middle(text: str) -> str:
    if len(text) <= _MAX_TURN_LENGTH:
        return text
    # Remove the middle, because a long reply has its answer at the end.
    half = _MAX_TURN_LENGTH // 2
    return f"{text[:half]}\n[{len(text) - _MAX_TURN_LENGTH:,} characters left out]\n{text[-half:]}"
