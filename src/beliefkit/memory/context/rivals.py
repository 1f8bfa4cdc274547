"""Keep replaced notes out of a block, and bring in their successors and both sides of a dispute."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from beliefkit.api.results import Belief
from beliefkit.memory.context.doubts import ContextEntry
from beliefkit.memory.context.passages import FocusedNote, WholeNote, split_passages
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.tokenizer import extract_index_terms
from beliefkit.memory.notes.loader import Note
from beliefkit.memory.notes.resolver import NoteResolver, remove_statements
from beliefkit.memory.notes.text.statements import Statement
from beliefkit.memory.repository.namespace import FactName, NamespaceSession

_MAX_RIVALS = 2
"""Number of successors, and of disputing notes, that one note brings into the block."""
_MIN_REMAINDER_SHARE = 0.5
"""A partly replaced note stays if another passage adds this share of the replaced statement's relevance."""
_RELATIVE_CLAUSE = re.compile(r"… ?,? which [^,.;!?]*")
"""Matches a clause that only qualifies a removed statement."""


class RivalFilter:
    """Applies the rivalries of notes to the beliefs that were selected for the terms in `term_weights`."""

    def __init__(self, namespace: NamespaceSession, term_weights: Mapping[str, float]) -> None:
        self._resolver, self._term_weights = NoteResolver(namespace), term_weights
        self._notes: dict[FactName, Note | None] = {}
        self._repeated_ids, self._shown_ids = set[int](), set[int]()

    def load_notes(self, beliefs: Iterable[Belief]) -> None:
        """Resolve the notes among `beliefs` in one batch, which is faster than one at a time."""
        new_notes = [b for b in beliefs if is_note(b.key) and (b.entity, b.key) not in self._notes]
        self._notes |= dict.fromkeys((note.entity, note.key) for note in new_notes)
        self._notes |= self._resolver.find_linked_notes(new_notes)

    def is_replaced(self, belief: Belief) -> bool:
        """Return whether `belief` is a note that is replaced, as a whole or in the part that is relevant."""
        if not (note := self._find_note(belief)) or not (replaced := self._resolver.find_successors(note)):
            return False
        if self._resolver.find_replacement(note):
            return True
        if isinstance(belief, WholeNote):
            return False
        if isinstance(belief, FocusedNote):
            return any(statement.span[0] <= belief.focus < statement.span[1] for statement in replaced)
        terms = {term for s in replaced for term in extract_index_terms(f"{s.text} {replaced[s][1].text}")}
        passages = split_passages(_RELATIVE_CLAUSE.sub("…", remove_statements(note.text, replaced)))
        remainder_weight = max((self._sum_weights(passage.terms - terms) for passage in passages), default=0)
        return remainder_weight < _MIN_REMAINDER_SHARE * max(map(self._weigh_statement, replaced))

    def complete_entry(self, entry: ContextEntry) -> ContextEntry:
        """Return `entry` with the keys of the notes that dispute it, and without its replaced statements."""
        belief = entry.belief
        if not (note := self._find_note(belief)):
            return entry
        entry = entry._replace(rival_keys=[rival.key for rival in self._list_disputing_notes(note)])
        if not (replaced := self._resolver.find_successors(note)):
            return entry
        if isinstance(belief, FocusedNote):
            earlier_statements = [statement for statement in replaced if statement.span[1] <= belief.focus]
            focus = len(remove_statements(note.text[: belief.focus], earlier_statements))
            belief = FocusedNote.from_note(belief, focus)
        return entry._replace(belief=belief, current_text=remove_statements(note.text, replaced))

    def filter_groups(self, groups: Iterable[Sequence[Belief]]) -> Iterator[Sequence[Belief]]:
        """Yield the groups that have no replaced note, each with the notes that dispute it."""
        repeated_ids, shown_ids = self._repeated_ids, self._shown_ids
        for group in groups:
            self.load_notes(group)
            if not any(map(self._find_note, group)):
                yield group
                continue
            successors = [successor for belief in group for successor in self._list_successors(belief)]
            notes = list(filter(None, map(self._find_note, group)))
            is_repeat = len(group) == 1 and notes[0].fact.id in repeated_ids - shown_ids
            is_current = not (is_repeat or any(map(self.is_replaced, group)))
            for members in (*zip(successors), *([group] if is_current else ())):
                rivals = []
                for note in filter(None, map(self._find_note, members)):
                    shown_ids.add(note.fact.id)
                    repeated_ids.update(self._list_repeat_ids(note))
                    rivals += self._list_disputing_notes(note)
                # The group without its rivals follows, in case they do not fit or are distrusted.
                for beliefs in ((*members, *rivals), members) if rivals else (members,):
                    yield [self._mark_belief(belief) for belief in beliefs]

    def _find_note(self, belief: Belief) -> Note | None:
        if is_note(belief.key) and (belief.entity, belief.key) not in self._notes:
            self.load_notes([belief])
        return self._notes.get((belief.entity, belief.key))

    def _sum_weights(self, terms: Iterable[str]) -> float:
        return sum(self._term_weights.get(term, 0) for term in set(terms))

    def _weigh_statement(self, statement: Statement) -> float:
        return self._sum_weights(extract_index_terms(statement.text))

    def _is_relevant(self, note: Note, statement: Statement) -> bool:
        """Return whether `statement` is among the parts of `note` that match the query best."""
        best_weight = max(map(self._weigh_statement, note.statements.values()))
        return self._weigh_statement(statement) >= _MIN_REMAINDER_SHARE * best_weight

    def _list_successors(self, belief: Belief) -> list[Belief]:
        if not (note := self._find_note(belief)):
            return []
        successors = self._resolver.find_successors(note)
        statements = sorted(successors, key=self._weigh_statement, reverse=True)[:_MAX_RIVALS]
        return [_focus_note(*successors[s]) for s in statements if self._is_relevant(note, s)]

    def _list_disputing_notes(self, note: Note) -> list[Belief]:
        disputes = [d for d in self._resolver.list_disputes(note) if self._is_relevant(note, d.statement)]
        disputes.sort(key=lambda dispute: -self._weigh_statement(dispute.rival_statement))
        return [_focus_note(dispute.rival, dispute.rival_statement) for dispute in disputes[:_MAX_RIVALS]]

    def _list_repeat_ids(self, note: Note) -> Iterator[int]:
        """Yield the ids of the notes that say nothing but what `note` says."""
        for rivalry in self._resolver.list_rivalries(note.fact.id):
            is_covered = (
                rivalry.rival.is_one_clause and rivalry.rival_statement.terms <= rivalry.statement.terms
            )
            if rivalry.outcome == "repeat" and is_covered:
                yield rivalry.rival.fact.id

    def _mark_belief(self, belief: Belief) -> Belief:
        """Return `belief` with its dissent. A disputing note has a line of its own, so it is not quoted."""
        if not (note := self._find_note(belief)):
            return belief
        marked, disputes = self._resolver.build_belief(note), self._resolver.list_disputes(note)
        disputing_texts = {dispute.rival.text for dispute in disputes}
        is_contested = any(d.is_contested and self._is_relevant(note, d.statement) for d in disputes)
        alternatives = [other for other in marked.alternatives if other.value not in disputing_texts]
        return belief.model_copy(
            update={"contested": belief.contested or is_contested, "alternatives": alternatives}
        )


def _focus_note(note: Note, statement: Statement) -> FocusedNote:
    return FocusedNote.from_note(note.belief, statement.span[0])
