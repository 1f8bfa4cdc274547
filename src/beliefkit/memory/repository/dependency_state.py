"""What premises and constraints contribute to the decision on a fact. This module performs no writes."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from sqlalchemy import bindparam, select

from beliefkit.memory.core.enums import RULING
from beliefkit.memory.core.premises import RecordedPremise, compute_digest, is_same_value, parse_premises
from beliefkit.memory.core.schema import KeySchema
from beliefkit.memory.core.values import Document, parse_stored_value
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import premise_edges, violations
from beliefkit.memory.repository.belief_lookup import BeliefLookup, FactBelief
from beliefkit.memory.repository.claims import StoredClaim
from beliefkit.memory.repository.namespace import FactName, NamespaceSession

PremiseStatus = Literal["holds", "changed", "replaced", "erased", "circular"]
SUSPENSION_REASON = " A claim is suspended, because one of its premises does not hold."

_SELECT_VIOLATING_IDS = (
    select(violations.c.fact_id)
    .where(violations.c.namespace_id == bindparam("namespace"), InJsonArray(violations.c.fact_id, "facts"))
    .distinct()
)
_SELECT_MARKED_EDGES = select(*premise_edges.c["fact_id", "digest", "is_circular"]).where(
    premise_edges.c.namespace_id == bindparam("namespace"),
    InJsonArray(premise_edges.c.fact_id, "facts"),
    premise_edges.c.is_circular + premise_edges.c.is_replaced > 0,
)


def filter_violating_ids(namespace: NamespaceSession, fact_ids: Iterable[int]) -> set[int]:
    """Return those of `fact_ids` that are part of a stored violation."""
    return set(
        namespace.tx.fetch_column(
            _SELECT_VIOLATING_IDS, namespace=namespace.id, facts=encode_json_array(fact_ids)
        )
    )


def is_contestable(belief: Document) -> bool:
    """Return whether a violation would contest `belief`. It never contests a ruling or an owner's belief."""
    return bool(belief) and not belief["contested"] and belief["decided_by"] not in ("person", "owner")


class DependencyState:
    """Tests premises against the stored beliefs. It is valid until one of those beliefs changes."""

    def __init__(self, namespace: NamespaceSession) -> None:
        self.lookup = BeliefLookup(namespace)
        self._namespace = namespace
        self._edge_statuses: dict[tuple[int, int], PremiseStatus] = {}
        self._overridden_names: set[FactName] = set()
        self._loaded_ids: set[int] = set()
        self._bounds: dict[tuple[int, str], float | None] = {}

    def prefetch_claims(self, claims: Iterable[StoredClaim]) -> None:
        """Load the premises of `claims` with a constant number of statements."""
        conclusions = [claim for claim in claims if claim.premises]
        self._load_marked_edges({claim.fact_id for claim in conclusions})
        self.lookup.prefetch_names(
            name
            for text in {claim.premises for claim in conclusions}
            for premise in parse_premises(text)
            if (name := premise.fact_name)
        )

    def override_belief(self, fact_id: int, entity: str, key: str, belief: Document | None) -> None:
        """Test later premises against `belief`, and not against the fact's stored belief."""
        self.lookup.override_belief(FactBelief(fact_id, entity, key, belief or {}))
        self._overridden_names.add((entity, key))

    def get_status(self, fact_id: int, premise: RecordedPremise) -> PremiseStatus:
        """Return the status of one premise of a claim on the fact `fact_id`."""
        if premise.fact_name is None or premise.value is None:
            return "erased"
        self._load_marked_edges({fact_id})
        name = self._namespace.resolve_fact(*premise.fact_name)
        status = self._edge_statuses.get((fact_id, compute_digest(name))) if self._edge_statuses else None
        # A replacement is known only for the present, so it does not apply to an overriding belief.
        if status == "circular" or (status and name not in self._overridden_names):
            return status
        fact = self.lookup.find_believed_fact(*name)
        is_same = fact and is_same_value(self.lookup.get_schema(fact), premise.value, fact.belief["value"])
        return "holds" if is_same else "changed"

    def get_probability_bound(self, claim: StoredClaim) -> float | None:
        """Return the lowest probability among the premises of `claim`, or None if one does not hold."""
        if claim.premises is None or claim.kind == RULING:
            return 1.0
        if (cache_key := (claim.fact_id, claim.premises)) not in self._bounds:
            premises = parse_premises(claim.premises)
            holds = all(self.get_status(claim.fact_id, premise) == "holds" for premise in premises)
            facts = [self.lookup.find_fact(*name) for p in premises if holds and (name := p.fact_name)]
            self._bounds[cache_key] = min((f.belief["probability"] for f in facts if f), default=None)
        return self._bounds[cache_key]

    def adjust_belief(
        self,
        belief: Document,
        schema: KeySchema,
        claims: Collection[StoredClaim],
        supporting_ids: Collection[int],
        *,
        is_violating: bool,
    ) -> str:
        """Apply a violation and the premises of the voting `claims`. Return a suffix for the reason."""
        suffix, probability = "", belief["probability"]
        if belief["decided_by"] != "person" and any(claim.premises for claim in claims):
            self._limit_probabilities(belief, schema, claims, supporting_ids)
            suffix = " Its probability is limited to that of a premise." * (
                belief["probability"] < probability
            )
        if is_violating and is_contestable(belief):
            belief["contested"] = True
            suffix += " It is contested, because it violates a constraint."
        return suffix

    def _limit_probabilities(
        self,
        belief: Document,
        schema: KeySchema,
        claims: Collection[StoredClaim],
        supporting_ids: Collection[int],
    ) -> None:
        """Limit each probability in `belief` to the highest bound among the voting `claims` for its value."""
        bounds_by_id = {claim.id: self.get_probability_bound(claim) or 0.0 for claim in claims}
        bounds: dict[str, float] = {}
        for claim in claims:
            token = parse_stored_value(claim.value, schema.comparator).token
            bounds[token] = max(bounds.get(token, 0.0), bounds_by_id[claim.id])
        supporting_bounds = [bounds_by_id[id] for id in supporting_ids if id in bounds_by_id]
        belief_bound = max(supporting_bounds or bounds_by_id.values())
        believed_members = [member for member in belief["members"] if member["believed"]]
        _limit_entries(belief["alternatives"], schema, bounds)
        if schema.many:
            _limit_entries(belief["members"], schema, bounds)
            belief_bound = min([belief_bound, *(member["probability"] for member in believed_members)])
        else:
            for member in believed_members:
                source_bound = max(bounds_by_id.values()) if len(member["sources"]) > 1 else belief_bound
                member["probability"] = min(member["probability"], source_bound)
        belief["probability"] = min(belief["probability"], belief_bound)

    def _load_marked_edges(self, fact_ids: set[int]) -> None:
        if missing_ids := fact_ids - self._loaded_ids:
            self._loaded_ids |= missing_ids
            for fact_id, digest, is_circular in self._namespace.tx.fetch_rows(
                _SELECT_MARKED_EDGES, namespace=self._namespace.id, facts=encode_json_array(missing_ids)
            ):
                self._edge_statuses[fact_id, digest] = "circular" if is_circular else "replaced"


def _limit_entries(entries: Iterable[Document], schema: KeySchema, bounds: Mapping[str, float]) -> None:
    for entry in entries:
        bound = bounds.get(schema.comparator.to_token(entry["value"]), 1.0)
        entry["probability"] = min(entry["probability"], bound)
