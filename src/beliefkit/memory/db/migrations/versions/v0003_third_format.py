"""Format 0003. Each step works in batches, so that memory does not grow with the database."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from beliefkit.memory.core.names import normalize_name

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _add_timeline_columns()
    _add_change_feed()
    _add_refresh_columns()
    _add_sample_columns()
    _add_normalized_owner_entities()
    _schedule_interval_replays()
    _index_claims_by_agent()
    _add_last_import_number()
    _index_notes_and_pins()
    _add_typed_verdicts()
    _add_note_tables()
    _add_dependency_tables()


def _add_last_import_number() -> None:
    op.add_column(
        "bk_namespaces", sa.Column("last_import_number", sa.Integer, nullable=False, server_default="0")
    )
    op.execute(
        "UPDATE bk_namespaces SET last_import_number = "
        "(SELECT coalesce(max(number), 0) FROM bk_editions WHERE namespace_id = bk_namespaces.id)"
    )


def _index_notes_and_pins() -> None:
    for name, table, columns, condition in (
        (
            "bk_facts_notes",
            "bk_facts",
            ["namespace_id", "entity", "id"],
            "substr(key, 1, 5) = 'note:'",
        ),
        (
            "bk_claims_pins",
            "bk_claims",
            ["source_id"],
            "replace(metadata, 'beliefkit.pinned', '') <> metadata",
        ),
    ):
        op.create_index(
            name, table, columns, sqlite_where=sa.text(condition), postgresql_where=sa.text(condition)
        )


def _add_change_feed() -> None:
    id_type = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    name_type = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.add_column("bk_namespaces", sa.Column("feed_start", sa.BigInteger))
    op.create_table(
        "bk_changes",
        sa.Column("namespace_id", id_type, primary_key=True),
        sa.Column("position", sa.BigInteger, primary_key=True),
        sa.Column("fact_id", id_type, nullable=False),
        sa.Column("verdict_id", id_type),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("entity", name_type),
        sa.Column("key", name_type),
        sqlite_with_rowid=False,
    )
    op.create_index("bk_changes_fact", "bk_changes", ["fact_id", "verdict_id"])


def _index_claims_by_agent() -> None:
    op.create_index("bk_claims_agent", "bk_claims", ["source_id", "agent"])


def _add_normalized_owner_entities() -> None:
    name_type = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.add_column("bk_owners", sa.Column("normalized_entity", name_type, nullable=False, server_default=""))
    select_page = sa.text(
        "SELECT namespace_id, entity FROM bk_owners WHERE (namespace_id, entity) > (:namespace, :entity) "
        "ORDER BY namespace_id, entity LIMIT 2000"
    )
    update_row = sa.text(
        "UPDATE bk_owners SET normalized_entity = :name WHERE namespace_id = :namespace AND entity = :entity"
    )
    connection, last_row = op.get_bind(), {"namespace": 0, "entity": ""}
    while page := connection.execute(select_page, last_row).all():
        rows = [{"namespace": id, "entity": entity, "name": normalize_name(entity)} for id, entity in page]
        connection.execute(update_row, rows)
        last_row = rows[-1]
    op.create_index("bk_owners_normalized", "bk_owners", ["namespace_id", "normalized_entity"])


def _add_timeline_columns() -> None:
    """Add the learned times, and link each standing assertion to its source's earlier claims."""
    op.add_column("bk_keys", sa.Column("learned_half_life", sa.BigInteger))
    op.add_column("bk_sources", sa.Column("lag", sa.BigInteger))
    op.add_column("bk_claims", sa.Column("first_observed_at", sa.BigInteger))
    op.add_column("bk_claims", sa.Column("replaced_id", sa.BigInteger().with_variant(sa.Integer, "sqlite")))
    op.add_column("bk_claims", sa.Column("replaced_date", sa.BigInteger))
    # Role 0 is standing and 1 is past. Kind 0 is a claim and 2 an overwrite.
    op.execute(
        "UPDATE bk_claims SET first_observed_at = "
        "(SELECT origin.observed_at FROM bk_claims origin WHERE origin.id = bk_claims.first_id) "
        "WHERE role = 0 AND first_id IS NOT NULL"
    )
    op.execute(
        "UPDATE bk_claims SET replaced_id = (SELECT past.id FROM bk_claims past "
        "WHERE past.fact_id = bk_claims.fact_id AND past.role = 1 AND past.source_id = bk_claims.source_id "
        "AND past.kind IN (0, 2) AND past.value <> bk_claims.value AND (past.observed_at, past.id) < "
        "(coalesce(bk_claims.first_observed_at, bk_claims.observed_at), "
        "coalesce(bk_claims.first_id, bk_claims.id)) ORDER BY past.observed_at DESC, past.id DESC LIMIT 1) "
        "WHERE role = 0 AND kind IN (0, 2) AND addition_id IS NULL AND EXISTS (SELECT 1 FROM bk_claims past "
        "WHERE past.fact_id = bk_claims.fact_id AND past.role = 1 AND past.source_id = bk_claims.source_id)"
    )
    op.execute(
        "UPDATE bk_claims SET replaced_date = (SELECT coalesce(past.valid_from, past.observed_at) "
        "FROM bk_claims past WHERE past.id = bk_claims.replaced_id) WHERE replaced_id IS NOT NULL"
    )


def _add_sample_columns() -> None:
    op.add_column("bk_namespaces", sa.Column("calibration", sa.Text))
    op.add_column("bk_facts", sa.Column("sampled", sa.SmallInteger, nullable=False, server_default="0"))
    is_sampled = sa.text("sampled > 0")
    op.create_index(
        "bk_facts_sampled",
        "bk_facts",
        ["namespace_id", "id"],
        sqlite_where=is_sampled,
        postgresql_where=is_sampled,
    )


def _add_refresh_columns() -> None:
    for table, name, default in (
        ("bk_namespaces", "refresh_countdown", "20"),
        ("bk_namespaces", "refresh_interval", "20"),
        ("bk_namespaces", "epoch", "0"),
        ("bk_namespaces", "learned_epoch", "0"),
        ("bk_facts", "epoch", "0"),
    ):
        op.add_column(table, sa.Column(name, sa.BigInteger, nullable=False, server_default=default))
    op.add_column("bk_beliefs", sa.Column("explanation", sa.Text))


def _schedule_interval_replays() -> None:
    """Make the first transaction replay the facts with temporary values, which now uncover earlier ones."""
    # A LangGraph item with a time to live replaced the earlier items, so retract those (role 2) instead.
    op.execute(
        "UPDATE bk_claims SET role = 2 WHERE role = 1 AND metadata LIKE '%\"langgraph\"%' AND EXISTS "
        "(SELECT 1 FROM bk_claims item WHERE item.fact_id = bk_claims.fact_id AND item.role = 0 "
        "AND item.source_id = bk_claims.source_id AND item.valid_until IS NOT NULL)"
    )
    # A staged import's facts have the negated namespace id.
    op.execute(
        "INSERT INTO bk_expiries (namespace_id, at, claim_id) "
        "SELECT abs(fact.namespace_id), 0, min(claim.id) FROM bk_claims claim "
        "JOIN bk_facts fact ON fact.id = claim.fact_id WHERE claim.role IN (0, 1) "
        "AND (claim.valid_until IS NOT NULL OR claim.valid_from > claim.observed_at) "
        "GROUP BY fact.id, fact.namespace_id"
    )


def _add_typed_verdicts() -> None:
    """Existing verdicts and beliefs keep their JSON. `is_change` is derived from the action.

    An action does not show a change of the contested flag, so each fact's latest verdict counts too.
    """
    op.add_column("bk_verdicts", sa.Column("typed", sa.LargeBinary))
    op.add_column("bk_verdicts", sa.Column("is_change", sa.SmallInteger, nullable=False, server_default="0"))
    op.execute(
        "UPDATE bk_verdicts SET is_change = 1 WHERE action IN ('created', 'updated') OR id = (SELECT max(id) "
        "FROM bk_verdicts later WHERE later.fact_id = bk_verdicts.fact_id AND later.made_under IS NULL)"
    )
    with op.batch_alter_table("bk_beliefs") as table:
        table.alter_column("belief", new_column_name="document", nullable=True, existing_type=sa.Text)
        table.add_column(sa.Column("typed", sa.LargeBinary))


def _add_note_tables() -> None:
    """Create the tables of `repository.note_index`, and queue the existing notes to be compared."""
    id_type = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "bk_note_queue",
        sa.Column("fact_id", id_type, primary_key=True, autoincrement=False),
        sa.Column("namespace_id", id_type, nullable=False),
        sa.Column("level", sa.SmallInteger, nullable=False),
    )
    op.create_index("bk_note_queue_level", "bk_note_queue", ["namespace_id", "level", "fact_id"])
    op.create_table(
        "bk_note_terms",
        sa.Column("hash", sa.BigInteger, primary_key=True),
        sa.Column("position", sa.BigInteger, primary_key=True),
        sa.Column("fact_id", id_type, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_index("bk_note_terms_fact", "bk_note_terms", ["fact_id"])
    op.create_table(
        "bk_note_links",
        *(
            sa.Column(name, sa.BigInteger, primary_key=True)
            for name in ("fact_id", "rival_id", "statement", "rival_statement")
        ),
        sa.Column("namespace_id", id_type, nullable=False),
        sa.Column("relation", sa.SmallInteger, nullable=False),
        sa.Column("level", sa.SmallInteger, nullable=False),
        sa.Column("pattern", sa.BigInteger),
        sqlite_with_rowid=False,
    )
    op.create_index("bk_note_links_rival", "bk_note_links", ["rival_id"])
    op.create_index("bk_note_links_relation", "bk_note_links", ["namespace_id", "relation", "level"])
    op.execute(
        "INSERT INTO bk_note_queue (fact_id, namespace_id, level) SELECT id, abs(namespace_id), 1 "
        "FROM bk_facts WHERE key >= 'note:' AND key <= 'note:g'"
    )


def _add_dependency_tables() -> None:
    id_type = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    name_type = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.add_column("bk_namespaces", sa.Column("dependencies", sa.Text))
    op.add_column("bk_claims", sa.Column("premises", sa.Text))
    has_premises = sa.text("premises IS NOT NULL")
    op.create_index(
        "bk_claims_premises",
        "bk_claims",
        ["fact_id"],
        sqlite_where=has_premises,
        postgresql_where=has_premises,
    )

    def create_table(name: str, *columns: sa.Column[Any], **key_types: sa.types.TypeEngine[Any]) -> None:
        key_columns = (
            sa.Column(column, column_type, primary_key=True)
            for column, column_type in {"namespace_id": id_type, **key_types}.items()
        )
        op.create_table(name, *key_columns, *columns, sqlite_with_rowid=False)

    create_table(
        "bk_cascades",
        stage=sa.SmallInteger(),
        due_at=sa.BigInteger(),
        fact_id=id_type,
        entity=name_type,
        key=name_type,
    )
    create_table(
        "bk_premise_edges",
        sa.Column("entity_digest", sa.BigInteger, nullable=False),
        sa.Column("seen_state", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("is_circular", sa.SmallInteger, nullable=False, server_default="0"),
        sa.Column("is_replaced", sa.SmallInteger, nullable=False, server_default="0"),
        fact_id=id_type,
        digest=sa.BigInteger(),
    )
    create_table("bk_value_index", digest=sa.BigInteger(), fact_id=id_type)
    create_table("bk_violations", anchor_id=id_type, rule=name_type, position=sa.Integer(), fact_id=id_type)
    for table, suffix, *columns in (
        ("bk_cascades", "due", "due_at"),
        ("bk_premise_edges", "digest", "digest", "seen_state"),
        ("bk_premise_edges", "entity", "entity_digest"),
        ("bk_value_index", "fact", "fact_id"),
        ("bk_violations", "fact", "fact_id"),
    ):
        op.create_index(f"{table}_{suffix}", table, ["namespace_id", *columns])
