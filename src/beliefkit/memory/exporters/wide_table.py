"""Beliefs as a table of entities by keys, with their disputes and source records."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from beliefkit.api.results import Belief, Schema, SourceRecord
from beliefkit.memory.core.dissent import (
    describe_denials,
    describe_member_sources,
    list_common_sources,
    list_rivals,
)
from beliefkit.memory.core.values import Document
from beliefkit.memory.exporters.cells import format_cell_text

CONFLICT_COLUMNS = ("entity", "key", "value", "sources", "probability", "contested", "alternatives")
SOURCE_COLUMNS = ("source", "values", "outvoted", "reliability", "checked", "agreed", "copies")


class WideRow(NamedTuple):
    entity: str
    values: dict[str, Any]
    contested: Container[str]


class Candidate(NamedTuple):
    value: Any
    probability: float
    sources: Sequence[str]


class Dispute(NamedTuple):
    believed: Candidate
    alternatives: Sequence[Candidate]
    contested: bool
    denials: Sequence[str] = ()
    """One phrase for each denied value."""

    @classmethod
    def from_belief(cls, document: Document, supporting_sources: Iterable[str]) -> Self:
        """Build a dispute. `supporting_sources` claim exactly the value, which may be true of no source."""
        belief = Belief.model_validate(document)
        sources = sorted(supporting_sources) or list_common_sources(belief) or describe_member_sources(belief)
        rivals = [Candidate(rival.value, rival.probability, rival.sources) for rival in list_rivals(belief)]
        believed = Candidate(belief.value, belief.probability, sources)
        return cls(believed, rivals, belief.contested, describe_denials(belief))


class Column(NamedTuple):
    schema: Schema
    values: dict[str, Any]
    """Keyed by entity, like `disputes`."""
    disputes: dict[str, Dispute]

    def format_candidate(self, candidate: Candidate) -> str:
        text = format_cell_text(candidate.value, self.schema)
        return f"{text} {format_support(candidate.probability, candidate.sources)}"

    def describe_dissent(self, dispute: Dispute) -> list[str]:
        return [*dispute.denials, *map(self.format_candidate, dispute.alternatives)]


@dataclass(frozen=True)
class WideTable:
    heading: str
    entities: Sequence[str]
    columns: Mapping[str, Column]
    records: Sequence[SourceRecord]
    claim_counts: Mapping[str, int]
    """Number of values claimed by each source."""
    assumptions: Sequence[str] = field(default_factory=list)

    def list_conflicts(self) -> list[tuple[Any, ...]]:
        """Return a `CONFLICT_COLUMNS` row per disputed cell: contested first, then by rising probability."""
        rows = [
            (
                *(entity, key, format_cell_text(dispute.believed.value, column.schema)),
                *(", ".join(dispute.believed.sources), dispute.believed.probability, dispute.contested),
                "; ".join(column.describe_dissent(dispute)),
            )
            for key, column in self.columns.items()
            for entity, dispute in column.disputes.items()
        ]
        return sorted(rows, key=lambda row: (not row[5], row[4]))

    def list_sources(self) -> list[tuple[Any, ...]]:
        """Return a `SOURCE_COLUMNS` row for each source that claimed a value."""
        outvoted_counts = Counter(
            source
            for column in self.columns.values()
            for dispute in column.disputes.values()
            for alternative in dispute.alternatives
            for source in alternative.sources
        )
        return list_source_rows(self.records, self.claim_counts, outvoted_counts)


def format_support(probability: float, sources: Sequence[str]) -> str:
    return f"({probability:.0%}: {', '.join(sources)})"


def list_source_rows(
    records: Sequence[SourceRecord], claim_counts: Mapping[str, int], outvoted_counts: Counter[str]
) -> list[tuple[Any, ...]]:
    return [
        (
            *(record.source, claim_counts[record.source], outvoted_counts[record.source], record.reliability),
            *(round(record.checked), round(record.agreed), ", ".join(record.copies) or None),
        )
        for record in records
        if claim_counts.get(record.source)
    ]


def make_unique_name(name: str, used_names: Container[str]) -> str:
    while name in used_names:
        name += "_name"
    return name
