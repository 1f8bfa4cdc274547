"""Claim rows, and the rules that select a source's standing claims on a fact."""

from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

from sqlalchemy import bindparam, literal, select, update

from beliefkit.memory.core.comparators import ListComparator, QuantityComparator
from beliefkit.memory.core.enums import ADDITION, DENIAL, PAST, RULING, STANDING
from beliefkit.memory.core.schema import KeySchema
from beliefkit.memory.core.values import encode_json, parse_stored_value
from beliefkit.memory.db.queries import InJsonArray, Transaction, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import claims
from beliefkit.memory.repository.intervals import PlanQueue, TemporaryValues

CLAIM_COLUMNS = (
    *("fact_id", "source_id", "kind", "value", "confidence", "observed_at", "valid_from"),
    *("summary", "metadata", "valid_until", "agent", "request_id", "recorded_at", "role", "made_under"),
    "premises",
)


class StoredClaim(NamedTuple):
    """A stored claim. A standing claim also has the fields inherited from its source's earlier repeats."""

    fact_id: int
    id: int
    source_id: int
    kind: int
    value: str
    confidence: float
    observed_at: int
    valid_from: int | None
    summary: str | None
    metadata: str | None
    valid_until: int | None = None
    batch: int | None = None
    """Shared by the rows of one import."""
    agent: str | None = None
    premises: str | None = None
    """The `RecordedPremise` entries, as JSON."""
    kept_change: int | None = None
    first_id: int | None = None
    summary_id: int | None = None
    metadata_id: int | None = None
    change_id: int | None = None
    """The id of the earlier claim that first stated this claim's change."""
    addition_id: int | None = None
    """The id of the addition that made this claim a list member."""
    former_id: int | None = None
    """The id of the claim for another value that this one replaced, if they came from separate imports."""
    first_observed_at: int | None = None
    """The `observed_at` of the first claim that this one repeats."""
    replaced_id: int | None = None
    """The id of the source's last claim for another value, which this value replaced."""
    replaced_date: int | None = None
    replaced_value: str | None = None
    """The value of the claim `replaced_id`. It is not a column, so that `forget` has one copy to erase."""

    def has_ended(self, time: int) -> bool:
        return self.valid_until is not None and self.valid_until <= time

    @property
    def is_plan(self) -> bool:
        """Whether the source made this claim before its `valid_from`."""
        return self.valid_from is not None and self.valid_from > self.observed_at and self.kind != RULING

    @property
    def date(self) -> int:
        return self.observed_at if self.valid_from is None else self.valid_from

    @property
    def changed_at(self) -> int | None:
        return self.kept_change if self.valid_from is None else self.valid_from

    @property
    def last_update_id(self) -> int:
        """The id of the claim in which the source last changed this value or its start time."""
        first_id = self.first_id or self.id
        return first_id if self.changed_at is None else max(first_id, self.change_id or self.id)

    @property
    def content_key(self) -> tuple[object, ...]:
        """A tuple that is equal for a claim and its resubmission."""
        return _get_content_key(self)


_get_content_key = attrgetter(
    "source_id",
    "kind",
    "value",
    "confidence",
    "observed_at",
    "valid_from",
    "summary",
    "metadata",
    "valid_until",
)
INHERITED_FIELDS = (
    "kept_change",
    "first_id",
    "summary_id",
    "metadata_id",
    "change_id",
    "addition_id",
    "former_id",
    "first_observed_at",
    "replaced_id",
    "replaced_date",
)
_get_inherited_fields = attrgetter(*INHERITED_FIELDS)
STATED_COLUMNS = tuple(
    claims.c[name] for name in StoredClaim._fields if name not in (*INHERITED_FIELDS, "replaced_value")
)
IS_ACTIVE = claims.c.role.in_([literal(STANDING), literal(PAST)])
_SELECT_ACTIVE_CLAIMS = select(*STATED_COLUMNS).where(InJsonArray(claims.c.fact_id, "facts"), IS_ACTIVE)
_SELECT_SOURCE_CLAIMS = select(*STATED_COLUMNS).where(
    claims.c.fact_id == bindparam("fact"), claims.c.source_id == bindparam("source"), IS_ACTIVE
)
_SELECT_SOURCE_CLAIMS_AT_TIME = _SELECT_SOURCE_CLAIMS.where(claims.c.observed_at == bindparam("at"))
_MARK_PAST = update(claims).where(InJsonArray(claims.c.id, "claims")).values(role=PAST)
_MARK_STANDING = (
    update(claims)
    .where(claims.c.id == bindparam("claim"))
    .values(role=STANDING, **bind_parameters(*INHERITED_FIELDS))
)


class _Replay(NamedTuple):
    standing: list[StoredClaim]
    plans: list[StoredClaim]
    """The plans that have not started and are not superseded."""
    backdated_ids: set[int]


def select_standing_claims(
    fact_claims: Iterable[StoredClaim], schema: KeySchema, time: int
) -> list[StoredClaim]:
    """Return those of one fact's claims that stand at `time`. Of several rulings, the last stored stands."""
    return _replay_claims(fact_claims, schema, time).standing


def select_plans(fact_claims: Iterable[StoredClaim], schema: KeySchema, time: int) -> list[StoredClaim]:
    """Return those of one fact's plans that start after `time` and are not superseded, earliest first."""
    return sorted(_replay_claims(fact_claims, schema, time).plans, key=attrgetter("valid_from", "id"))


def select_standing_claims_as_of(
    fact_claims: Sequence[StoredClaim], schema: KeySchema, time: int
) -> list[StoredClaim]:
    """Return the claims that stood at `time`. Backdated claims are ordered by their `date`."""
    fact_claims = [claim for claim in fact_claims if claim.kind != RULING or claim.date <= time]
    last_observed_at = max((claim.observed_at for claim in fact_claims), default=time)
    if last_observed_at <= time:
        return select_standing_claims(fact_claims, schema, time)
    backdated_ids = _replay_claims(fact_claims, schema, last_observed_at).backdated_ids
    return _replay_claims(
        (
            claim._replace(observed_at=claim.date) if claim.id in backdated_ids else claim
            for claim in fact_claims
            # A plan that starts later is included, because it may reschedule an earlier one.
            if min(claim.date, claim.observed_at) <= time or claim.has_ended(time)
        ),
        schema,
        time,
    ).standing


def can_extend_standing_claims(
    standing: Sequence[StoredClaim], claim: StoredClaim, schema: KeySchema, time: int
) -> bool:
    """Return whether a source's `standing` claims alone determine what stands after its latest `claim`.

    Otherwise the result can depend on a backdated claim, a covered value or a plan, which are not standing.
    """
    if (
        claim.kind == DENIAL
        or claim.is_plan
        or any(c.is_plan and c.date > claim.observed_at for c in standing)
    ):
        return False
    if schema.many and not schema.added:
        return True
    if not any(c.valid_until is not None and c.kind != ADDITION for c in (*standing, claim)):
        return True
    # Renewing a time to live must not replay the earlier renewals.
    return (
        len(standing) == 1
        and ADDITION not in (claim.kind, standing[0].kind)
        and claim.valid_from is None
        and standing[0].changed_at is None
        and min(claim.valid_until or 0, standing[0].valid_until or 0) > time
    )


def join_list_claims(fact_claims: Iterable[StoredClaim], schema: KeySchema) -> Iterable[StoredClaim]:
    """Return the claims as a policy sees them: a source's list rows of one import and time are joined."""
    comparator = schema.comparator
    return (
        list(group_list_rows(fact_claims, comparator))
        if isinstance(comparator, ListComparator)
        else fact_claims
    )


def group_list_rows(
    fact_claims: Iterable[StoredClaim], comparator: ListComparator
) -> dict[StoredClaim, list[StoredClaim]]:
    """Map each joined list claim to its rows. It has the id of the last row, which states its change."""
    row_groups: dict[object, list[StoredClaim]] = {}
    for row in sorted(fact_claims, key=lambda row: row.id):
        statement = (row.source_id, row.kind, row.batch, row.observed_at, row.is_plan and row.valid_from)
        group_key = row.id if row.batch is None else statement
        row_groups.setdefault(group_key, []).append(row)
    return {_join_rows(rows, comparator) if len(rows) > 1 else rows[0]: rows for rows in row_groups.values()}


def _join_rows(rows: Sequence[StoredClaim], comparator: ListComparator) -> StoredClaim:
    joined_claim = max(rows, key=lambda row: (row.valid_from is not None, row.valid_from, row.id))._replace(
        value=encode_json(
            [
                member
                for row in rows
                for member in comparator.split_members(parse_stored_value(row.value).value)
            ]
        ),
        confidence=round(fmean([row.confidence for row in rows]), 2),
    )
    for row in rows:
        joined_claim = _inherit_annotations(joined_claim, row)
    return joined_claim


def _replay_claims(fact_claims: Iterable[StoredClaim], schema: KeySchema, time: int) -> _Replay:
    if not isinstance(schema.comparator, ListComparator):
        return _replay_joined_claims(fact_claims, schema, time)
    rows_by_claim = group_list_rows(fact_claims, schema.comparator)
    rows_by_id = {claim.id: claim_rows for claim, claim_rows in rows_by_claim.items()}
    standing, plans, backdated_ids = _replay_joined_claims(rows_by_claim, schema, time)
    return _Replay(
        [
            claim._replace(value=row.value, confidence=row.confidence) if row.id == claim.id else row
            for claim in standing
            for row in rows_by_id[claim.id]
        ],
        [row for plan in plans for row in rows_by_id[plan.id]],
        {row.id for id in backdated_ids for row in rows_by_id[id]},
    )


def _replay_joined_claims(fact_claims: Iterable[StoredClaim], schema: KeySchema, time: int) -> _Replay:
    backdated_ids: set[int] = set()
    states: dict[int, _SourceState] = {}
    ruling = None
    for claim in sorted(fact_claims, key=lambda claim: (claim.observed_at, claim.id)):
        if claim.kind == RULING:
            ruling = claim if ruling is None or claim.id > ruling.id else ruling
            continue
        state = states.get(claim.source_id) or states.setdefault(claim.source_id, _SourceState(schema, time))
        state.apply_statement(claim, backdated_ids)
    for state in states.values():
        state.start_plans(time, backdated_ids)
    standing = [claim for state in states.values() for claim in state.list_standing_claims()]
    return _Replay(
        [*standing, *([ruling] if ruling else [])],
        [plan for state in states.values() for plan in state.list_plans()],
        backdated_ids.difference(claim.id for claim in standing),
    )


class _SourceState:
    """The values that one source asserts and denies at `time`, by token, as its claims are applied."""

    __slots__ = ("_asserted", "_deferred", "_denied", "_plans", "_schema", "_temporary", "_time")

    def __init__(self, schema: KeySchema, time: int) -> None:
        self._schema, self._time = schema, time
        self._plans: PlanQueue | None = None
        self._temporary: TemporaryValues | None = None
        self._asserted: dict[str, StoredClaim] = {}
        self._denied: dict[str, StoredClaim] = {}
        self._deferred: StoredClaim | None = None
        """The last claim dated before the currently asserted change. It stands if that change is denied."""

    def list_standing_claims(self) -> list[StoredClaim]:
        asserted = self._asserted
        if self._temporary:
            visible, ended = self._temporary.select_claims(self._time)
            for token, cover in visible.items():
                asserted = _select_visible_values(asserted, token, cover)
            # An ended claim has no vote, but still denies other sources' earlier claims for its value.
            asserted = ended | asserted
        return [*asserted.values(), *self._denied.values()]

    def list_plans(self) -> list[StoredClaim]:
        return self._plans.list_plans() if self._plans else []

    def apply_statement(self, claim: StoredClaim, backdated_ids: set[int]) -> None:
        """Apply `claim` as of its `observed_at`: queue it if it is a plan, or let it supersede plans."""
        self.start_plans(claim.observed_at, backdated_ids)
        if claim.is_plan:
            self._plans = self._plans or PlanQueue(self._get_token, self._is_additive)
            self._plans.add_plan(claim)
            return
        is_change = self._plans is not None and self._is_lasting_change(claim)
        if not self.apply_claim(claim):
            backdated_ids.add(claim.id)
        elif self._plans and claim.kind == DENIAL:
            self._plans.cancel_for_denial(self._get_token(claim))
        elif self._plans and is_change:
            self._plans.cancel_for_change(claim)

    def start_plans(self, time: int, backdated_ids: set[int]) -> None:
        """Apply the plans that start by `time`, and add those that do not stand to `backdated_ids`."""
        if self._plans:
            started_plans = self._plans.pop_started_plans(min(time, self._time))
            backdated_ids.update(plan.id for plan in started_plans if not self.apply_claim(plan))

    def _get_token(self, claim: StoredClaim) -> str:
        return parse_stored_value(claim.value, self._schema.comparator).token

    def _is_lasting_change(self, claim: StoredClaim) -> bool:
        """Return whether `claim` replaces the source's lasting value, or states when a first one began."""
        if claim.valid_until is not None or self._is_additive(claim):
            return False
        if not self._asserted:
            return claim.valid_from is not None
        return self._get_token(claim) not in self._asserted

    def apply_claim(self, claim: StoredClaim) -> bool:
        """Apply `claim`, and return False if it is backdated and therefore does not stand."""
        token, asserted = parse_stored_value(claim.value, self._schema.comparator).token, self._asserted
        if claim.kind == DENIAL:
            self._apply_denial(token, claim)
            return True
        previous, is_additive = asserted.get(token), self._is_additive(claim)
        is_temporary = not is_additive and self._is_temporary(token, claim)
        competitors = [previous] if previous else () if is_additive else asserted.values()
        if any(_is_backdated(claim, other, is_repeat=other is previous) for other in competitors):
            self._deferred = None if previous or is_additive else claim
            return False
        if is_temporary:
            return self._apply_temporary(token, claim)
        if self._temporary:
            if temporary_claim := self._temporary.find_overlapping_claim(token, claim):
                claim = _merge_repeated_claim(temporary_claim, claim)
            self._temporary.remove_value(token)
        if self._temporary and not is_additive:
            self._temporary.remove_superseded_values(claim.date, self._get_effective_time(claim))
        if not (previous or is_additive):
            if replaced_claim := next(iter(asserted.values()), None):
                claim = _link_replaced_claim(claim, replaced_claim)
            asserted.clear()
            self._deferred = None
        asserted[token] = _merge_repeated_claim(previous, claim) if previous else claim
        self._denied.pop(token, None)
        if is_additive and claim.kind == ADDITION:
            asserted.update(
                {t: c._replace(addition_id=claim.id) for t, c in asserted.items() if not c.addition_id}
            )
        return True

    def _get_effective_time(self, claim: StoredClaim) -> int:
        return min(max(claim.observed_at, claim.date), self._time)

    def _is_temporary(self, token: str, claim: StoredClaim) -> bool:
        """Return whether `claim` covers the visible value, as opposed to stating when that value ends."""
        if claim.valid_until is None:
            return False
        previous = self._asserted.get(token)
        return previous is None or (
            self._temporary is not None and self._temporary.is_covering(min(claim.date, claim.valid_until))
        )

    def _apply_temporary(self, token: str, claim: StoredClaim) -> bool:
        temporary = self._temporary = self._temporary or TemporaryValues()
        visible = temporary.select_claims(claim.date)[0]
        if (not visible or token in visible) and (previous := temporary.find_overlapping_claim(token, claim)):
            claim = _merge_repeated_claim(previous, claim)
        elif covered := visible or self._asserted:
            claim = _link_replaced_claim(claim, next(iter(covered.values())))
        if is_applied := temporary.add_claim(token, claim, self._get_effective_time(claim)):
            self._denied.pop(token, None)
        return is_applied

    def _is_additive(self, claim: StoredClaim) -> bool:
        """Return whether `claim` adds to the source's other values instead of replacing them."""
        schema = self._schema
        if schema.many and not schema.added:
            return True
        return (claim.kind == ADDITION or claim.addition_id is not None) and can_add_values(schema)

    def _apply_denial(self, token: str, denial: StoredClaim) -> None:
        previous = self._denied.get(token)
        self._denied[token] = _merge_repeated_claim(previous, denial) if previous else denial
        if self._temporary:
            self._temporary.remove_value(token)
        deferred = self._deferred
        if deferred and parse_stored_value(deferred.value, self._schema.comparator).token == token:
            deferred = self._deferred = None
        if self._asserted.pop(token, None) and deferred and not self._asserted:
            self.apply_claim(deferred)


def _select_visible_values(
    lasting: dict[str, StoredClaim], token: str, cover: StoredClaim
) -> dict[str, StoredClaim]:
    """Return the values that are visible while `cover` holds: its own, and those added since it began."""
    additions = {
        other_token: claim
        for other_token, claim in lasting.items()
        if claim.kind == ADDITION
        and claim.addition_id
        and other_token != token
        and (claim.date, claim.id) > (cover.date, cover.id)
    }
    addition_id = min((claim.id for claim in additions.values()), default=None)
    return {token: cover._replace(addition_id=addition_id)} | additions


def can_add_values(schema: KeySchema) -> bool:
    """Return whether additions are allowed. A source gives a quantity once, and a list as a whole."""
    return not isinstance(schema.comparator, ListComparator | QuantityComparator)


def _is_backdated(claim: StoredClaim, previous: StoredClaim, *, is_repeat: bool) -> bool:
    """Return whether `claim` predates the source's last stated change, or is another, expired value."""
    if claim.valid_until is not None and claim.valid_until <= claim.observed_at and not is_repeat:
        return not previous.has_ended(claim.valid_until)
    changed_at = previous.changed_at
    return claim.valid_from is not None and changed_at is not None and claim.valid_from < changed_at


def _link_replaced_claim(claim: StoredClaim, replaced: StoredClaim) -> StoredClaim:
    is_new_edition = claim.batch and replaced.batch not in (None, claim.batch)
    return claim._replace(
        former_id=replaced.id if is_new_edition else None,
        replaced_id=replaced.id,
        replaced_date=replaced.date,
        replaced_value=replaced.value,
    )


def _merge_repeated_claim(previous: StoredClaim, claim: StoredClaim) -> StoredClaim:
    # Compare by id, because a repeat with an earlier date is still a repeat.
    claim = claim._replace(
        kept_change=previous.changed_at if claim.valid_from is None else None,
        first_id=min(previous.first_id or previous.id, claim.first_id or claim.id),
        addition_id=previous.addition_id or claim.addition_id,
        former_id=previous.former_id,
        first_observed_at=previous.observed_at
        if previous.first_observed_at is None
        else previous.first_observed_at,
        replaced_id=previous.replaced_id,
        replaced_date=previous.replaced_date,
        replaced_value=previous.replaced_value,
    )
    if claim.changed_at is not None and claim.changed_at == previous.changed_at:
        change_id = previous.change_id or previous.id
        claim = claim._replace(change_id=change_id if claim.valid_from is None else min(change_id, claim.id))
    return _inherit_annotations(claim, previous)


def _inherit_annotations(claim: StoredClaim, previous: StoredClaim) -> StoredClaim:
    """Return `claim` with any missing summary or metadata taken from `previous`."""
    if previous.summary and not claim.summary:
        claim = claim._replace(summary=previous.summary, summary_id=previous.summary_id or previous.id)
    if previous.metadata and not claim.metadata:
        claim = claim._replace(metadata=previous.metadata, metadata_id=previous.metadata_id or previous.id)
    return claim


def load_active_claims(tx: Transaction, fact_ids: Sequence[int]) -> dict[int, list[StoredClaim]]:
    """Return each fact's claims and rulings that were not retracted or reset, without inherited fields."""
    claims_by_fact: dict[int, list[StoredClaim]] = {id: [] for id in fact_ids}
    for claim in tx.fetch_rows_as(StoredClaim, _SELECT_ACTIVE_CLAIMS, facts=encode_json_array(fact_ids)):
        claims_by_fact[claim.fact_id].append(claim)
    return claims_by_fact


def load_source_claims(tx: Transaction, fact_id: int | None, source_id: int | None) -> list[StoredClaim]:
    """Return one source's claims on a fact, excluding rulings and retracted or reset claims."""
    active_claims = tx.fetch_rows_as(StoredClaim, _SELECT_SOURCE_CLAIMS, fact=fact_id, source=source_id)
    return [claim for claim in active_claims if claim.kind != RULING]


def find_duplicate_claim(tx: Transaction, claim: StoredClaim) -> StoredClaim | None:
    """Return the stored claim with the same content and times as `claim`, or None."""
    candidates = tx.fetch_rows_as(
        StoredClaim,
        _SELECT_SOURCE_CLAIMS_AT_TIME,
        fact=claim.fact_id,
        source=claim.source_id,
        at=claim.observed_at,
    )
    return next((other for other in candidates if other.content_key == claim.content_key), None)


def save_standing_claims(
    tx: Transaction, before: Collection[StoredClaim], after: Collection[StoredClaim]
) -> None:
    """Update the stored roles after the standing claims have changed from `before` to `after`."""
    previous_fields = {claim.id: _get_inherited_fields(claim) for claim in before}
    if past_ids := previous_fields.keys() - {claim.id for claim in after}:
        tx.execute(_MARK_PAST, claims=encode_json_array(past_ids))
    changed_claims = [
        claim for claim in after if previous_fields.get(claim.id) != _get_inherited_fields(claim)
    ]
    tx.execute_many(
        _MARK_STANDING,
        [
            dict(zip(INHERITED_FIELDS, _get_inherited_fields(claim), strict=True), claim=claim.id)
            for claim in changed_claims
        ],
    )
