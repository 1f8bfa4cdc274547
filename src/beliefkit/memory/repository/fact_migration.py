"""Move claims and verdicts to the facts that their names resolve to, after a merge or an unmerge.

A moved row keeps its original entity and key in `made_under`. A moved claim counts like any other. A moved
verdict is excluded from the history until it returns to its original fact.
"""

from collections import defaultdict
from collections.abc import Sequence

from pydantic_core import from_json
from sqlalchemy import bindparam, select, update

from beliefkit.memory.core.values import encode_json
from beliefkit.memory.db.queries import InJsonArray, Row, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import claims, facts, verdicts
from beliefkit.memory.repository.facts import recompute_standing_claims
from beliefkit.memory.repository.feed import note_restated_facts
from beliefkit.memory.repository.history_replay import replay_histories
from beliefkit.memory.repository.names import insert_fact_names
from beliefkit.memory.repository.namespace import FactName, NamespaceSession, split_batches
from beliefkit.memory.repository.staging import delete_facts
from beliefkit.memory.repository.verdicts import delete_beliefs

_SELECT_FACTS = select(facts.c.id, facts.c.entity, facts.c.key).where(InJsonArray(facts.c.id, "facts"))
_SELECT_CLAIMS = select(claims.c.id, claims.c.fact_id, claims.c.made_under).where(
    InJsonArray(claims.c.fact_id, "facts")
)
_SELECT_VERDICTS = select(
    verdicts.c.id, verdicts.c.fact_id, verdicts.c.made_under, verdicts.c.claim_id
).where(InJsonArray(verdicts.c.fact_id, "facts"))
_MOVE_CLAIM = (
    update(claims).where(claims.c.id == bindparam("row")).values(bind_parameters("fact_id", "made_under"))
)
_MOVE_VERDICT = (
    update(verdicts)
    .where(verdicts.c.id == bindparam("row"))
    .values(bind_parameters("fact_id", "made_under", "claim_id"))
)


def migrate_facts(namespace: NamespaceSession, fact_ids: Sequence[int]) -> list[int]:
    """Move the rows of `fact_ids`, and return the ids of the facts whose claims changed.

    The caller must hold the namespace lock, and must reevaluate the returned facts.
    """
    migrator = _FactMigrator(namespace)
    for batch in split_batches(fact_ids):
        migrator.move_rows(batch)
    insert_fact_names(namespace, migrator.new_facts)
    note_restated_facts(namespace, namespace.map_fact_ids(migrator.new_facts).values())
    # Delete last, because SQLite would reuse a deleted fact's id for the next new fact.
    for batch in split_batches(migrator.emptied_ids):
        delete_beliefs(namespace, batch)
        delete_facts(namespace, batch)
    replayed_ids = replay_histories(namespace, sorted(migrator.split_ids.difference(migrator.emptied_ids)))
    changed_ids = sorted(migrator.changed_ids.union(replayed_ids).difference(migrator.emptied_ids))
    recompute_standing_claims(namespace, changed_ids)
    return changed_ids


class _FactMigrator:
    def __init__(self, namespace: NamespaceSession) -> None:
        self._namespace = namespace
        self._id_by_names: dict[FactName, int] = {}
        self.new_facts: list[FactName] = []
        self.changed_ids: set[int] = set()
        self.emptied_ids: list[int] = []
        self.split_ids: set[int] = set()
        """The facts that an unmerge has left with only a part of a merged fact's claims or names."""

    def move_rows(self, fact_ids: Sequence[int]) -> None:
        tx, ids_json = self._namespace.tx, encode_json_array(fact_ids)
        names = {row.id: (row.entity, row.key) for row in tx.fetch_rows(_SELECT_FACTS, facts=ids_json)}
        targets: dict[int, dict[int, FactName]] = defaultdict(dict)
        moves = []
        for row in tx.fetch_rows(_SELECT_CLAIMS, facts=ids_json):
            origin = _get_original_names(row, names)
            target = targets[row.fact_id][row.id] = self._namespace.resolve_fact(*origin)
            if target != names[row.fact_id]:
                moves.append(self._build_move(row, origin, target))
                self.changed_ids.update((row.fact_id, self._id_by_names[target]))
        tx.execute_many(_MOVE_CLAIM, moves)

        target_sets = {id: set(claim_targets.values()) for id, claim_targets in targets.items()}
        moves, orphaned_ids = [], set()
        for row in tx.fetch_rows(_SELECT_VERDICTS, facts=ids_json):
            origin = _get_original_names(row, names)
            # If no claim remains under this name, `replay_histories` then deletes the verdict.
            if (target := self._namespace.resolve_fact(*origin)) not in target_sets[row.fact_id]:
                target = min(target_sets[row.fact_id])
                orphaned_ids.add(row.fact_id)
            claim_id = row.claim_id if targets[row.fact_id].get(row.claim_id) == target else None
            if (target, claim_id) != (names[row.fact_id], row.claim_id):
                moves.append(self._build_move(row, origin, target) | {"claim_id": claim_id})
        tx.execute_many(_MOVE_VERDICT, moves)
        for id, fact_targets in target_sets.items():
            if len(fact_targets) > 1 or id in orphaned_ids:
                self.split_ids.update(self._id_by_names.get(target, id) for target in fact_targets)
        self.emptied_ids += [id for id in fact_ids if names[id] not in target_sets[id]]

    def _build_move(self, row: Row, origin: FactName, target: FactName) -> dict[str, object]:
        if target not in self._id_by_names:
            if (fact_id := self._namespace.find_fact_id(*target)) is None:
                fact_id = self._namespace.insert_fact(*target)
                self.new_facts.append(target)
            self._id_by_names[target] = fact_id
        return {
            "row": row.id,
            "fact_id": self._id_by_names[target],
            "made_under": None if origin == target else encode_json(origin),
        }


def _get_original_names(row: Row, names: dict[int, FactName]) -> FactName:
    entity, key = from_json(row.made_under) if row.made_under else names[row.fact_id]
    return entity, key
