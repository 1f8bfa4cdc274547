"""The parts of a source's state on a fact that depend on time: its plans and its temporary values.

A plan is a claim whose `valid_from` is later than its `observed_at`. A temporary value is a claim with
`valid_until`, which covers the source's lasting value without replacing it. Both are derived by replaying
the source's claims, so neither has a stored role of its own.
"""

from bisect import insort
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from beliefkit.memory.repository.claims import StoredClaim


def _get_statement_order(claim: "StoredClaim") -> tuple[int, int]:
    return claim.observed_at, claim.id


def _get_start_order(claim: "StoredClaim") -> tuple[int, int, int]:
    return claim.date, claim.observed_at, claim.id


def _do_intervals_overlap(first: "StoredClaim", second: "StoredClaim") -> bool:
    """Return whether two temporary claims overlap. One without a start began before its `valid_until`."""
    ends = [claim.valid_until or 0 for claim in (first, second)]
    starts = [min(claim.date, end - 1) for claim, end in zip((first, second), ends, strict=True)]
    return max(starts) < min(ends)


def _is_stated_together(first: "StoredClaim", second: "StoredClaim") -> bool:
    """Return whether two claims share an import and an `observed_at`, so neither revises the other."""
    return first.batch is not None and (first.batch, first.observed_at) == (second.batch, second.observed_at)


class PlanQueue:
    """One source's plans that have not started and are not superseded, in order of `valid_from`."""

    def __init__(
        self, get_token: Callable[["StoredClaim"], str], is_additive: Callable[["StoredClaim"], bool]
    ) -> None:
        self._get_token, self._is_additive = get_token, is_additive
        self._plans: list[StoredClaim] = []
        self._has_new_plans = False

    def add_plan(self, plan: "StoredClaim") -> None:
        insort(self._plans, plan, key=_get_start_order)
        self._has_new_plans = True

    def list_plans(self) -> list["StoredClaim"]:
        if self._has_new_plans:
            self._remove_revised_plans()
        return self._plans

    def pop_started_plans(self, time: int) -> Iterator["StoredClaim"]:
        """Remove and yield the plans that start at or before `time`."""
        while self._plans and self._plans[0].date <= time and self.list_plans()[0].date <= time:
            yield self._plans.pop(0)

    def cancel_for_denial(self, token: str) -> None:
        self._plans = [plan for plan in self._plans if self._get_token(plan) != token]

    def cancel_for_change(self, change: "StoredClaim") -> None:
        """Cancel the planned lasting changes that were stated before `change` happened."""
        self._plans = [
            plan
            for plan in self._plans
            if plan.valid_until is not None
            or self._is_additive(plan)
            or change.date < plan.observed_at
            or _is_stated_together(plan, change)
        ]

    def _remove_revised_plans(self) -> None:
        """Of two plans for the same event, keep the one stated last.

        Only adjacent plans are compared, so a schedule can return to an earlier value.
        """
        sequences: dict[tuple[bool, str | None], list[StoredClaim]] = {}
        for plan in self._plans:
            member = self._get_token(plan) if self._is_additive(plan) else None
            sequence = sequences.setdefault((plan.valid_until is None, member), [])
            while sequence and self._is_same_event(sequence[-1], plan):
                plan = max(sequence.pop(), plan, key=_get_statement_order)
            sequence.append(plan)
        self._plans = sorted((plan for plans in sequences.values() for plan in plans), key=_get_start_order)
        self._has_new_plans = False

    def _is_same_event(self, first: "StoredClaim", second: "StoredClaim") -> bool:
        """Return whether two plans give one interval two values, or one value two dates."""
        if (first.valid_from, first.valid_until) == (second.valid_from, second.valid_until):
            return True
        if _is_stated_together(first, second):
            return False
        return self._get_token(first) == self._get_token(second) and (
            first.valid_until is None or _do_intervals_overlap(first, second)
        )


class TemporaryValues:
    """One source's temporary values, by token. Of those that have not ended, the last to start is visible."""

    def __init__(self) -> None:
        self._claims: dict[str, StoredClaim] = {}

    def find_overlapping_claim(self, token: str, claim: "StoredClaim") -> "StoredClaim | None":
        """Return the temporary claim for `token` that `claim` repeats, extends or shortens."""
        previous = self._claims.get(token)
        if previous is None:
            return None
        if claim.valid_until is None:
            return None if previous.has_ended(claim.date) else previous
        return previous if _do_intervals_overlap(previous, claim) else None

    def is_covering(self, time: int) -> bool:
        return any(not claim.has_ended(time) for claim in self._claims.values())

    def add_claim(self, token: str, claim: "StoredClaim", time: int) -> bool:
        """Add `claim` and drop the values that ended by `time`. Return False if `claim` is backdated."""
        previous = self._claims.get(token)
        if previous and not _do_intervals_overlap(previous, claim) and claim.has_ended(previous.date):
            return False
        # An undated claim replaces the values that it outlasts, as a time to live requires.
        end = max(time, claim.valid_until or time) if claim.valid_from is None else time
        self._claims = {t: c for t, c in self._claims.items() if not c.has_ended(end)} | {token: claim}
        return True

    def remove_value(self, token: str) -> None:
        self._claims.pop(token, None)

    def remove_superseded_values(self, start: int, time: int) -> None:
        """Apply a lasting value from `start`. Only values that start later and outlast `time` remain."""
        self._claims = {t: c for t, c in self._claims.items() if c.date > start and not c.has_ended(time)}

    def select_claims(self, time: int) -> tuple[dict[str, "StoredClaim"], dict[str, "StoredClaim"]]:
        """Return the visible claim at `time`, and the ended claim that last covered it, each by token."""
        ended: dict[str, StoredClaim] = {}
        last_end = None
        for token, claim in sorted(self._claims.items(), key=lambda item: _get_start_order(item[1]))[::-1]:
            if claim.valid_until is None or claim.valid_until > time:
                return {token: claim}, ended
            if last_end is None or claim.valid_until > last_end:
                ended, last_end = {token: claim}, claim.valid_until
        return {}, ended
