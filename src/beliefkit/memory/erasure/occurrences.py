"""Find the stored claims and settings that contain a text.

Verdicts, beliefs and indexes are not searched, because they hold only text that a claim also has.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import ColumnElement, Select, bindparam, select

from beliefkit.common.errors import quote_value
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.search_text import flatten_value
from beliefkit.memory.db import tables
from beliefkit.memory.db.tables import claims, facts, source_keys, sources
from beliefkit.memory.erasure.mentions import Mentions
from beliefkit.memory.erasure.plan import ErasurePlan
from beliefkit.memory.repository.copies import CopyGroups
from beliefkit.memory.repository.imports import ImportRecord, load_import_records
from beliefkit.memory.repository.namespace import NamespaceSession

_NAMESPACE = bindparam("namespace", type_=facts.c.namespace_id.type)
_JSON_COLUMNS = {
    "value",
    "metadata",
    "made_under",
    "rules",
    "sources",
    "properties",
    "profile",
    "config",
    "dependencies",
}
_TEXT_FIELDS = ("value", "summary", "metadata", "agent", "request_id", "made_under")
_SELECT_CLAIM_TEXTS = (
    select(*claims.c["id", "source_id", "edition", "withdrawn_by"], facts.c.entity, facts.c.key)
    .add_columns(*claims.c[_TEXT_FIELDS])
    .join_from(facts, claims, claims.c.fact_id == facts.c.id)
    .where(facts.c.namespace_id == _NAMESPACE)
)
_SELECT_SOURCES = select(*sources.c["id", "name", "trust"]).where(sources.c.namespace_id == _NAMESPACE)
_SELECT_KEY_TRUST = (
    select(source_keys.c.source_id, source_keys.c.key)
    .join_from(sources, source_keys, source_keys.c.source_id == sources.c.id)
    .where(sources.c.namespace_id == _NAMESPACE, source_keys.c.trust.is_not(None))
)
_SELECT_OWNERS = select(*tables.owners.c["source_id", "entity"]).where(
    tables.owners.c.namespace_id == _NAMESPACE
)


class _Setting(NamedTuple):
    description: str
    statement: Select[Any]
    entity_columns: tuple[str, ...] = ()
    """A row is erased together with an entity that one of these columns names."""


def _select_texts(table: Any, *columns: str, condition: ColumnElement[bool] | None = None) -> Select[Any]:
    namespace_id = table.c.id if table is tables.namespaces else table.c.namespace_id
    statement = select(*table.c[columns]).where(namespace_id == _NAMESPACE).distinct()
    return statement if condition is None else statement.where(condition)


_SETTINGS = (
    _Setting("the namespace's name or settings", _select_texts(tables.namespaces, "name", "config")),
    _Setting(
        "a schema", _select_texts(tables.keys, "key", "rules", condition=tables.keys.c.rules.is_not(None))
    ),
    _Setting("a constraint", _select_texts(tables.namespaces, "dependencies")),
    _Setting("an owner setting", _select_texts(tables.owners, "entity", "key"), ("entity",)),
    _Setting("a merged name", _select_texts(tables.aliases, "name", "root"), ("root",)),
    _Setting("a rejected match", _select_texts(tables.refusals, "a", "b"), ("a", "b")),
    _Setting("an access token", _select_texts(tables.tokens, "name", "sources", "prefix")),
    _Setting(
        "a link",
        _select_texts(tables.links, "from_entity", "relation", "to_entity", "created_by", "properties"),
        ("from_entity", "to_entity"),
    ),
    _Setting("an agent's profile", _select_texts(tables.agents, "name", "profile")),
    _Setting("the actor of a journal entry", _select_texts(tables.journal, "actor")),
)


class OccurrenceSearch:
    """Finds the text of `matcher` in a namespace, except in the data that `plan` has yet to erase."""

    def __init__(self, namespace: NamespaceSession, matcher: Mentions, plan: ErasurePlan) -> None:
        self._namespace, self._matcher, self._plan = namespace, matcher, plan
        self._used_source_ids: set[int] = set()
        self._used_imports: set[int] = set()

    def find_locations(self) -> list[str]:
        """Return a description of each location, settings first."""
        fact_locations = sorted(set(self._iter_facts()))
        return [*self._iter_sources(), *self._iter_imports(), *self._iter_settings(), *fact_locations]

    def _iter_facts(self) -> Iterator[str]:
        erased_ids = {id for ids in self._plan.claim_ids_by_fact.values() for id in ids}
        cleared_fields = {row.id: field_names for row, field_names in self._plan.cleared}
        rows = self._namespace.tx.stream_rows(_SELECT_CLAIM_TEXTS, namespace=self._namespace.id)
        for id, source_id, edition, withdrawn_by, *texts in rows:
            if id in erased_ids:
                continue
            self._used_source_ids.add(source_id)
            self._used_imports.update((edition, withdrawn_by))
            if not self._matcher.may_occur_in(" ".join(filter(None, texts))):
                continue
            fields = dict(zip(("entity", "key", *_TEXT_FIELDS), texts, strict=True))
            entity, key = texts[:2]
            if any(self._has_text(name, fields[name]) for name in fields.keys() - cleared_fields.get(id, ())):
                yield f"{'a note on' if is_note(key) else f'{quote_value(key)} of'} {quote_value(entity)}"

    def _iter_sources(self) -> Iterator[str]:
        namespace, plan = self._namespace, self._plan
        key_trusts = namespace.tx.fetch_rows(_SELECT_KEY_TRUST, namespace=namespace.id)
        erased_ids = set(map(namespace.find_source_id, plan.sources))
        retained_ids = {*self._used_source_ids, *CopyGroups(namespace).names}
        retained_ids.update(row.source_id for row in key_trusts)
        retained_ids.update(
            row.source_id
            for row in namespace.tx.fetch_rows(_SELECT_OWNERS, namespace=namespace.id)
            if row.source_id not in erased_ids and row.entity not in plan.entities
        )
        unused_ids = (erased_ids | plan.references.sources) - retained_ids
        for row in namespace.tx.fetch_rows(_SELECT_SOURCES, namespace=namespace.id):
            if (row.id not in unused_ids or row.trust is not None) and self._matcher(row.name):
                yield f"the source {quote_value(row.name)}"
        declared_keys = (entry.key for entry in namespace.copy_declarations)
        if any(map(self._matcher, (*declared_keys, *(row.key for row in key_trusts)))):
            yield "a trust setting"

    def _iter_imports(self) -> Iterator[str]:
        for record in load_import_records(self._namespace):
            is_erased = record.number in self._plan.references.import_numbers - self._used_imports
            if not is_erased and self._matcher(
                _join_import_texts(redact_import(record, self._plan.mentions))
            ):
                yield f"the file name or options of import {record.number}"

    def _iter_settings(self) -> Iterator[str]:
        for description, statement, entity_columns in _SETTINGS:
            if any(
                self._has_text(name, text)
                for row in self._namespace.tx.fetch_rows(statement, namespace=self._namespace.id)
                if self._plan.entities.isdisjoint(getattr(row, name) for name in entity_columns)
                for name, text in row._asdict().items()
            ):
                yield description

    def _has_text(self, column: str, text: str | None) -> bool:
        return self._matcher(flatten_value(from_json(text)) if text and column in _JSON_COLUMNS else text)


def redact_import(record: ImportRecord, is_mentioned: Mentions) -> ImportRecord:
    """Return `record` without the file name, heading or options that have a mention."""
    if is_mentioned(record.name):
        record = record._replace(name="(erased)")
    if is_mentioned(record.entity_heading):
        record = record._replace(entity_heading=None)
    # Incomplete options would parse the next file incorrectly, so discard all of them.
    if is_mentioned(flatten_value([*record.options.values()])):
        record = record._replace(options={}, source=None)
    return record


def _join_import_texts(record: ImportRecord) -> str:
    """Return the user's text in an import's record, other than the names of its keys and sources."""
    return flatten_value([record.name, record.entity_heading, *record.options.values()])
