"""The results of imports, and of undoing them."""

from datetime import datetime
from typing import Any

from beliefkit.api.results.base import MessageText, Record
from beliefkit.api.results.beliefs import ChangedBelief
from beliefkit.api.results.sources import Reconciliation


class Overlap(Record):
    """How an imported table compares with the beliefs stored before it.

    Attributes:
        entities: The number of entities in the table.
        matched_entities: The number of those that the store already had.
        columns: The number of keys for which the table has values.
        matched_columns: The number of those that the store already had.
        agreed: The number of values equal to the existing belief.
        differed: The number of values that differ from it.
        new: The number of values for facts that had no belief.
    """

    entities: int
    matched_entities: int
    columns: int
    matched_columns: int
    agreed: int
    differed: int
    new: int


class ImportResult(Record):
    """The result of `import_claims`.

    Attributes:
        claims: The number of claims and rulings added, or in a dry run read.
        duplicates: The number of rows that repeated a stored claim.
        settings: The number of settings restored from an export.
        already_imported: The table was skipped, because it was imported before with the same options.
        dry_run: Whether nothing was changed.
        warnings: Problems that did not stop the import.
        reconciliation: The result of the final reconcile, if there was one.
        merged: The number of names that a match sheet merged.
        refused: The number of pairs that a match sheet rejected.
        number: The import's number, for `undo`. With `format`, set only if there is one namespace.
        skipped: The number of rows without an entity.
        withdrawn: The number of earlier claims that the source no longer makes.
        met: How the table compares with the earlier beliefs, or None if there were none.
        rows_added: With `replace`, the number of rows that the source did not have. A row is an entity in a
            wide table, and a fact in a long one.
        rows_removed: With `replace`, the number of the source's rows that the table lacks.
        rows_changed: With `replace`, the number of rows that differ in a column that both editions have.
        new_keys: With `replace`, the keys that the source's earlier edition did not have.
        changes: With `replace`, the beliefs that changed, apart from the first beliefs of `new_keys`.
        namespaces: With `format`, the number of claims imported into each namespace.
    """

    claims: int
    duplicates: int = 0
    settings: int = 0
    already_imported: bool = False
    dry_run: bool = False
    warnings: list[MessageText] = []
    reconciliation: Reconciliation | None = None
    merged: int = 0
    refused: int = 0
    number: int | None = None
    skipped: int = 0
    withdrawn: int = 0
    met: Overlap | None = None
    rows_added: int = 0
    rows_removed: int = 0
    rows_changed: int = 0
    new_keys: list[str] = []
    changes: list[ChangedBelief] = []
    namespaces: dict[str, int] = {}


class Import(Record):
    """One past import.

    Attributes:
        number: The import's number, for `undo`.
        name: The name of the imported file.
        imported_at: When it was imported.
        sources: The sources of its claims.
        claims: The number of claims that it added.
        withdrawn: The number of earlier claims that it withdrew.
        replaced: Whether it was imported with `replace`.
        options: The options that the source's next table is read with by default.
        undone_at: When it was undone, if it was.
    """

    number: int
    name: str
    imported_at: datetime
    sources: list[str]
    claims: int
    withdrawn: int
    replaced: bool
    options: dict[str, Any]
    undone_at: datetime | None


class Undone(Record):
    """The result of `undo`.

    Attributes:
        number: The import's number.
        name: The name of the imported file.
        claims: The number of claims retracted.
        restored: The number of claims that the import had withdrawn, and that vote again.
        changes: The beliefs that changed.
        warnings: Effects of the import that could not be undone.
        reconciliation: The result of the final reconcile.
    """

    number: int
    name: str
    claims: int
    restored: int
    changes: list[ChangedBelief]
    warnings: list[MessageText]
    reconciliation: Reconciliation
