"""Decide between rival notes when they are read.

Two rivals are weighed as two values of one fact, by the namespace's policy. The outcome is not stored, so it
always reflects the current claims, trust and rulings, and erasing one note restores the other.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from pydantic_core import from_json

from beliefkit.api.results import Alternative, Belief
from beliefkit.memory.core.enums import RULING
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.values import Document
from beliefkit.memory.notes.frames import is_single_valued
from beliefkit.memory.notes.kept_messages import remove_spans
from beliefkit.memory.notes.linking import find_latest_in_frame
from beliefkit.memory.notes.loader import Note, NoteLoader, is_text_of
from beliefkit.memory.notes.text.comparison import Relation
from beliefkit.memory.notes.text.statements import Statement
from beliefkit.memory.notes.text.tokens import split_tokens
from beliefkit.memory.policies.base import Evidence
from beliefkit.memory.repository.beliefs import FactEvaluation, evaluate_facts
from beliefkit.memory.repository.claims import StoredClaim, select_standing_claims
from beliefkit.memory.repository.facts import FactState
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.note_index import NoteLink, load_links
from beliefkit.memory.repository.rejected_matches import find_rejected_key_pairs

Outcome = Literal["replaced", "replaces", "disputed", "repeat"]

_MAX_SUCCESSOR_STEPS, _STEPS_BEFORE_JUMP = 12, 3
_WORD = re.compile(r"\w")


class Rivalry(NamedTuple):
    """How `statement` of one note relates to `rival_statement` of the note `rival`."""

    statement: Statement
    rival: Note
    rival_statement: Statement
    outcome: Outcome
    evaluation: FactEvaluation | None
    """The decision between the two notes, or None for a repeat."""
    is_doubtful: bool = False
    """Whether it is uncertain that the two statements conflict."""
    is_contested: bool = False
    """Whether the rival's weight puts the note in doubt."""


class _Pair(NamedTuple):
    notes: tuple[Note, Note]
    statements: tuple[Statement, Statement]
    relation: Relation


class NoteResolver:
    """Resolves notes within one transaction, and caches the results."""

    def __init__(self, namespace: NamespaceSession) -> None:
        self.namespace, self.loader = namespace, NoteLoader(namespace)
        self._rivalries: dict[int, list[Rivalry]] = defaultdict(list)
        self._decided_links: set[NoteLink] = set()
        self._resolved_ids: set[int] = set()
        self._single_valued_patterns: dict[int, bool] = {}

    def find_linked_notes(self, beliefs: Iterable[Belief]) -> dict[tuple[str, str], Note]:
        """Map the names of those of `beliefs` that are notes with a rival or a repeat to their notes."""
        names = {(belief.entity, belief.key) for belief in beliefs if is_note(belief.key)}
        ids = self.namespace.map_fact_ids(names) if names else {}
        self.resolve_links(ids.values())
        notes = self.loader.load_notes(id for id in ids.values() if self._rivalries[id])
        return {name: notes[id] for name, id in ids.items() if id in notes}

    def resolve_links(self, fact_ids: Collection[int]) -> None:
        """Decide all rivalries of `fact_ids` in one batch."""
        if unresolved_ids := set(fact_ids) - self._resolved_ids:
            self.decide_links(load_links(self.namespace, unresolved_ids))
            self._resolved_ids |= unresolved_ids

    def list_rivalries(self, fact_id: int) -> list[Rivalry]:
        """Return the rivalries of a note, with the latest rival first."""
        self.resolve_links([fact_id])
        return sorted(self._rivalries[fact_id], key=lambda r: (r.rival.order, r.statement.span), reverse=True)

    def find_successors(self, note: Note) -> dict[Statement, tuple[Note, Statement]]:
        """Map each replaced statement of `note` to the note and the statement that stand in its place."""
        replaced = {r.statement for r in self.list_rivalries(note.fact.id) if r.outcome == "replaced"}
        return {
            statement: successor
            for statement in sorted(replaced, key=lambda statement: statement.span)
            if (successor := self._follow_replacements(note, statement))
        }

    def find_replacement(self, note: Note) -> Note | None:
        """Return the successor of `note` if everything that it says has been replaced."""
        if not (successors := self.find_successors(note)):
            return None
        remainder = remove_statements(note.text, successors)
        has_remainder = _WORD.search(remainder) and any(token.is_content for token in split_tokens(remainder))
        return None if has_remainder else next(iter(successors.values()))[0]

    def list_disputes(self, note: Note) -> list[Rivalry]:
        """Return the undecided rivalries of `note` in which neither statement has been replaced."""
        disputes = [r for r in self.list_rivalries(note.fact.id) if r.outcome == "disputed"]
        replaced = self.find_successors(note) if disputes else {}
        return [
            r
            for r in disputes
            if r.statement not in replaced and r.rival_statement not in self.find_successors(r.rival)
        ]

    def build_belief(self, note: Note) -> Belief:
        """Return the belief of `note`, with its successor, and with its rivals as alternatives."""
        if successor := self.find_replacement(note):
            return note.belief.model_copy(update={"replaced_by": successor.fact.key})
        disputes = self.list_disputes(note)
        outvoted = [
            r for r in self.list_rivalries(note.fact.id) if r.outcome == "replaces" and _is_outvoted(r)
        ]
        rivalries = {r.rival: r for r in (*outvoted, *disputes)}.values()
        alternatives = list(map(_build_alternative, rivalries))
        probabilities = [_get_value_fields(r, note)["probability"] for r in rivalries if not r.is_doubtful]
        return note.belief.model_copy(
            update={
                "contested": note.belief.contested or any(r.is_contested for r in disputes),
                "alternatives": alternatives,
                "probability": min([note.belief.probability, *probabilities]),
                "support": min((1 - alternative.support for alternative in alternatives), default=1),
            }
        )

    def decide_links(self, links: Iterable[NoteLink]) -> None:
        new_links = sorted(set(links) - self._decided_links, key=lambda link: link[:4])
        self._decided_links.update(new_links)
        if not (pairs := self._load_pairs(new_links)):
            return
        conflicts = list(dict.fromkeys(pair.notes for pair in pairs if pair.relation != Relation.REPEAT))
        cases = [self._build_case(*notes) for notes in conflicts]
        evaluations = dict(zip(conflicts, evaluate_facts(self.loader.fact_loader, cases), strict=True))
        for pair in pairs:
            evaluation = None if pair.relation == Relation.REPEAT else evaluations[pair.notes]
            for index in (0, 1):
                if rivalry := _build_rivalry(pair, index, evaluation):
                    self._rivalries[pair.notes[index].fact.id].append(rivalry)

    def _load_pairs(self, links: Sequence[NoteLink]) -> list[_Pair]:
        links = [link for link in links if link.relation != Relation.COMPATIBLE]
        notes = self.loader.load_notes(id for link in links for id in link[:2])
        rejected = find_rejected_key_pairs(self.namespace, {note.fact.key for note in notes.values()})
        pairs = []
        for link in links:
            if not ((first := notes.get(link.fact_id)) and (second := notes.get(link.rival_id))):
                continue
            statements = first.statements.get(link.statement), second.statements.get(link.rival_statement)
            if (
                statements[0]
                and statements[1]
                and frozenset([first.fact.key, second.fact.key]) not in rejected
            ):
                relation = self.resolve_relation(link)
                # Several sources that each say "I" are not one subject.
                if relation == Relation.CONFLICT and any(
                    statement
                    and statement.is_first_person
                    and len({c.source_id for c in _list_claims(note)}) > 1
                    for note, statement in zip((first, second), statements, strict=True)
                ):
                    relation = Relation.DOUBTFUL
                pairs.append(_Pair((first, second), (statements[0], statements[1]), relation))
        return pairs

    def resolve_relation(self, link: NoteLink) -> Relation:
        """Return the relation of `link`, with `SAME_FRAME` resolved by what is learned about the frame."""
        if link.relation != Relation.SAME_FRAME or link.pattern is None:
            return Relation(link.relation)
        if link.pattern not in self._single_valued_patterns:
            self._single_valued_patterns[link.pattern] = is_single_valued(self.namespace, link.pattern)
        return Relation.CONFLICT if self._single_valued_patterns[link.pattern] else Relation.DOUBTFUL

    def _build_case(self, first: Note, second: Note) -> tuple[FactState, Evidence]:
        """Return a fact that has the claims of both notes."""
        keys = first.fact.key, second.fact.key
        rulings = [
            ruling
            for note in (first, second)
            if (ruling := note.fact.ruling) and any(is_text_of(from_json(ruling.value), key) for key in keys)
        ]
        claims = select_standing_claims(
            [*_list_claims(first), *_list_claims(second), *rulings], first.fact.schema, self.namespace.now
        )
        fact = replace(first.fact, claims=claims, stored_belief=None)
        self.loader.fact_loader.load_sources([fact])
        evidence = self.loader.fact_loader.build_base_evidence(fact, {})
        votes = sorted(evidence.votes, key=lambda vote: vote.id)
        evidence.owners, evidence.sequence = fact.owners, lambda: votes
        return fact, evidence

    def _follow_replacements(self, note: Note, statement: Statement) -> tuple[Note, Statement] | None:
        """Return the last statement in the chain of replacements, or None if the chain is a cycle."""
        visited = {note}
        for step in range(_MAX_SUCCESSOR_STEPS):
            rivalries = self.list_rivalries(note.fact.id)
            rivalry = next(
                (r for r in rivalries if r.outcome == "replaced" and r.statement is statement), None
            )
            if rivalry is None:
                break
            note, statement = rivalry.rival, rivalry.rival_statement
            if note in visited:
                return None
            visited.add(note)
            # A value that is noted again and again forms a long chain, which the index skips.
            if step == _STEPS_BEFORE_JUMP and (latest := find_latest_in_frame(self.loader, note, statement)):
                in_frame = [s for s in latest.statements.values() if s.frame_key == statement.frame_key]
                note, statement = (latest, in_frame[0]) if in_frame else (note, statement)
        return note, statement


def remove_statements(text: str, statements: Iterable[Statement]) -> str:
    return remove_spans(text, (statement.span for statement in statements))


def _list_claims(note: Note) -> list[StoredClaim]:
    return [claim for claim in note.fact.claims if claim.kind != RULING]


def _build_rivalry(pair: _Pair, index: int, evaluation: FactEvaluation | None) -> Rivalry | None:
    note, rival = pair.notes[index], pair.notes[1 - index]
    rivalry = Rivalry(pair.statements[index], rival, pair.statements[1 - index], "repeat", evaluation)
    if evaluation is None:
        return rivalry
    if (belief := evaluation.belief) is None:
        return None
    is_winner, is_doubtful = is_text_of(belief["value"], note.fact.key), pair.relation == Relation.DOUBTFUL
    is_ruled = belief["decided_by"] == "person"
    if not belief["contested"] and (is_ruled or not is_doubtful):
        return rivalry._replace(outcome="replaces" if is_winner else "replaced")
    is_safe = is_winner and not belief["contested"] and bool(belief["alternatives"])
    return rivalry._replace(outcome="disputed", is_doubtful=is_doubtful, is_contested=not is_safe)


def _is_outvoted(rivalry: Rivalry) -> bool:
    """Return whether the rival lost a vote, as opposed to being withdrawn by a later note of its source."""
    return bool(
        rivalry.evaluation and rivalry.evaluation.belief and rivalry.evaluation.belief["alternatives"]
    )


def _get_value_fields(rivalry: Rivalry, note: Note) -> Document:
    """Return the support and the probability of `note`, which is either side of `rivalry`."""
    belief = rivalry.evaluation.belief if rivalry.evaluation and not rivalry.is_doubtful else None
    entries = [belief, *belief["alternatives"]] if belief else []
    default = {"support": 0.5, "probability": note.belief.probability}
    return next((entry for entry in entries if is_text_of(entry["value"], note.fact.key)), default)


def _build_alternative(rivalry: Rivalry) -> Alternative:
    rival, fields = rivalry.rival, _get_value_fields(rivalry, rivalry.rival)
    sources = fields.get("sources", [rival.belief.source])
    return Alternative(
        value=rival.text, support=fields["support"], sources=sources, probability=fields["probability"]
    )
