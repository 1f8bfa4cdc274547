"""The second format. Each step works in batches, so that memory does not grow with the database."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from pydantic_core import from_json

from beliefkit.memory.core.names import normalize_name
from beliefkit.memory.core.probability import with_probabilities
from beliefkit.memory.core.search_text import collect_belief_terms, get_searchable_fields
from beliefkit.memory.core.timestamps import to_iso_string
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.db import term_index

revision = "0002"
down_revision = "0001"

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_BATCH = 2_000


def upgrade() -> None:
    _add_change_ids()
    _rebuild_term_index()
    _create_owners()
    _create_aliases()
    _create_names()
    _create_rejected_matches()
    _create_import_records()
    _add_records_by_key()
    _add_list_columns()
    _add_addition_and_expiry_columns()
    _create_requests()
    _add_token_permissions()
    _create_journal()
    _add_verdict_compression()
    _create_job_tables()
    _complete_beliefs()


def _add_change_ids() -> None:
    # Left empty, a standing claim counts as the first to state its change, which can only reopen a ruling.
    op.add_column("bk_claims", sa.Column("change_id", Id))


def _add_verdict_compression() -> None:
    for name, kind in (("base_id", Id), ("place", sa.Integer), ("packed", sa.LargeBinary)):
        op.add_column("bk_verdicts", sa.Column(name, kind))


def _create_job_tables() -> None:
    op.add_column("bk_namespaces", sa.Column("job", sa.Text))
    op.create_table(
        "bk_steps",
        sa.Column("id", Id, primary_key=True),
        sa.Column("namespace_id", Id, nullable=False),
        *(
            sa.Column(f"{end}_{name}", Name, nullable=False)
            for end in ("first", "last")
            for name in ("entity", "key")
        ),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "data")),
    )
    op.create_index("bk_steps_namespace", "bk_steps", ["namespace_id", "id"])
    op.create_table(
        "bk_undecided",
        sa.Column("namespace_id", Id, primary_key=True),
        sa.Column("fact_id", Id, primary_key=True),
        sa.Column("since", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )


def _add_token_permissions() -> None:
    op.add_column("bk_tokens", sa.Column("read_only", sa.SmallInteger, nullable=False, server_default="0"))
    op.add_column("bk_tokens", sa.Column("prefix", sa.Text))
    op.add_column("bk_tokens", sa.Column("expires_at", sa.BigInteger))
    op.add_column("bk_tokens", sa.Column("granter_id", Id))


def _rebuild_term_index() -> None:
    connection = op.get_bind()
    batch = sa.text(
        "SELECT fact_id, namespace_id, belief FROM bk_beliefs JOIN bk_facts ON bk_facts.id = fact_id "
        f"WHERE fact_id > :after ORDER BY fact_id LIMIT {_BATCH}"
    )
    add = sa.text("INSERT INTO bk_words (rowid, terms) VALUES (:rowid, :terms)")
    if connection.dialect.name == "sqlite":
        _create_postings()
    else:
        op.execute("DELETE FROM bk_words")
    after = 0
    while rows := connection.execute(batch, {"after": after}).all():
        entries = (
            term_index.build_entry(
                row.namespace_id,
                row.fact_id,
                collect_belief_terms(get_searchable_fields(from_json(row.belief))),
            )
            for row in rows
        )
        connection.execute(add, [{"rowid": rowid, "terms": terms} for rowid, terms in entries])
        after = rows[-1].fact_id


def _create_postings() -> None:
    """Replace FTS5 with a postings table. `db.term_index` describes it."""
    op.execute("DROP TABLE bk_words")
    op.execute("CREATE TABLE bk_words (rowid INTEGER PRIMARY KEY, terms TEXT NOT NULL)")
    op.execute(
        "CREATE TABLE bk_words_postings (namespace_id INTEGER, block INTEGER, term TEXT, entry INTEGER, "
        "PRIMARY KEY (namespace_id, block, term, entry)) WITHOUT ROWID"
    )

    def format_block_key(row: str) -> str:
        return f"CAST({row}.terms AS INTEGER), {row}.rowid >> 19"

    def format_term_rows(row: str) -> str:
        return f"""json_each('["' || replace({row}.terms, ' ', '","') || '"]')"""

    op.execute(
        "CREATE TRIGGER bk_words_added AFTER INSERT ON bk_words BEGIN "
        f"INSERT OR IGNORE INTO bk_words_postings SELECT {format_block_key('new')}, value, new.rowid "
        f"FROM {format_term_rows('new')}; END"
    )
    op.execute(
        "CREATE TRIGGER bk_words_dropped AFTER DELETE ON bk_words BEGIN DELETE FROM bk_words_postings "
        f"WHERE (namespace_id, block) = ({format_block_key('old')}) AND term IN (SELECT value FROM "
        f"{format_term_rows('old')}) AND entry = old.rowid; END"
    )


def _create_requests() -> None:
    op.create_table(
        "bk_requests",
        sa.Column("namespace_id", Id, primary_key=True),
        sa.Column("digest", Name, primary_key=True),
        sa.Column("source", Name, primary_key=True),
        sa.Column("said", sa.Text, nullable=False),
    )
    requested = sa.text("request_id IS NOT NULL")
    op.drop_index("bk_claims_request", "bk_claims")
    op.create_index(
        "bk_claims_request",
        "bk_claims",
        ["source_id", "request_id"],
        sqlite_where=requested,
        postgresql_where=requested,
    )


def _create_journal() -> None:
    op.create_table(
        "bk_journal",
        sa.Column("id", Id, primary_key=True),
        sa.Column("namespace_id", Id, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("actor", "via", "action", "detail")),
        *(sa.Column(name, Id) for name in ("claim_id", "source_id", "original_id")),
        *(sa.Column(name, Name) for name in ("entity", "key")),
    )
    op.create_index("bk_journal_namespace", "bk_journal", ["namespace_id", "id"])


def _create_owners() -> None:
    op.create_table(
        "bk_owners",
        sa.Column("namespace_id", Id, primary_key=True),
        sa.Column("entity", Name, primary_key=True),
        sa.Column("key", Name, primary_key=True),
        sa.Column("source_id", Id, nullable=False),
    )


def _create_aliases() -> None:
    op.create_table(
        "bk_aliases",
        sa.Column("id", Id, primary_key=True),
        sa.Column("namespace_id", Id, nullable=False),
        sa.Column("kind", sa.SmallInteger, nullable=False),
        sa.Column("name", Name, nullable=False),
        sa.Column("target", Name, nullable=False),
        sa.Column("root", Name, nullable=False),
    )
    op.create_index("bk_aliases_name", "bk_aliases", ["namespace_id", "kind", "name"], unique=True)
    op.create_index("bk_aliases_root", "bk_aliases", ["namespace_id", "kind", "root"])
    for table in ("bk_claims", "bk_verdicts"):
        op.add_column(table, sa.Column("made_under", sa.Text))


def _create_rejected_matches() -> None:
    op.create_table(
        "bk_refusals",
        sa.Column("namespace_id", Id, primary_key=True),
        sa.Column("kind", sa.SmallInteger, primary_key=True),
        sa.Column("a", Name, primary_key=True),
        sa.Column("b", Name, primary_key=True),
    )


def _create_import_records() -> None:
    # Earlier imports left only their digests, so they are neither listed nor can be undone.
    op.create_table(
        "bk_editions",
        sa.Column("namespace_id", Id, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("digest", Name, nullable=False),
        sa.Column("source", Name),
        sa.Column("undone_at", sa.BigInteger),
        sa.Column("details", sa.Text, nullable=False),
    )
    for column in ("edition", "withdrawn_by"):
        op.add_column("bk_claims", sa.Column(column, sa.Integer))


def _create_names() -> None:
    op.create_table(
        "bk_names",
        sa.Column("namespace_id", Id, primary_key=True),
        sa.Column("kind", sa.SmallInteger, primary_key=True),
        sa.Column("loose", Name, primary_key=True),
        sa.Column("name", Name, primary_key=True),
        sqlite_with_rowid=False,
    )
    connection = op.get_bind()
    batch = sa.text(
        f"SELECT id, namespace_id, entity, key FROM bk_facts WHERE id > :after ORDER BY id LIMIT {_BATCH}"
    )
    add = sa.text("INSERT INTO bk_names VALUES (:namespace, :kind, :loose, :name) ON CONFLICT DO NOTHING")
    after = 0
    while rows := connection.execute(batch, {"after": after}).all():
        name_rows = {(row.namespace_id, *named) for row in rows for named in enumerate((row.entity, row.key))}
        connection.execute(
            add,
            [
                {"namespace": id, "kind": kind, "loose": normalize_name(name), "name": name}
                for id, kind, name in name_rows
            ],
        )
        after = rows[-1].id


def _add_records_by_key() -> None:
    """They start empty. The overall records stay as they are until `reconcile` counts them again."""
    for name in ("agreed", "checked", "upheld", "ruled"):
        op.add_column("bk_source_keys", sa.Column(name, sa.Double, nullable=False, server_default="0"))
    op.add_column("bk_keys", sa.Column("spread", sa.Text))
    op.add_column("bk_namespaces", sa.Column("copying", sa.Text))
    op.add_column(
        "bk_namespaces", sa.Column("finds_copies", sa.SmallInteger, nullable=False, server_default="1")
    )


def _add_list_columns() -> None:
    """A source's claims on a fact that were recorded at one moment came from one import."""
    op.add_column("bk_source_keys", sa.Column("completeness", sa.Double))
    op.add_column("bk_claims", sa.Column("batch", Id))
    moment = "fact_id, source_id, recorded_at"
    op.execute(
        f"UPDATE bk_claims SET batch = recorded_at WHERE ({moment}) IN "
        f"(SELECT {moment} FROM bk_claims GROUP BY {moment} HAVING count(*) > 1)"
    )


def _complete_beliefs() -> None:
    """Give each belief, and its verdict, probabilities, a time, and its summary's and metadata's source."""
    op.add_column("bk_beliefs", sa.Column("observed_at", sa.BigInteger, nullable=False, server_default="0"))
    op.execute("UPDATE bk_beliefs SET observed_at = (SELECT observed_at FROM bk_claims WHERE id = claim_id)")
    connection = op.get_bind()
    batch = sa.text(
        "SELECT b.fact_id, b.belief, b.observed_at, v.id, v.weights "
        "FROM bk_beliefs AS b JOIN bk_verdicts AS v "
        "ON v.id = (SELECT max(id) FROM bk_verdicts WHERE fact_id = b.fact_id) "
        f"WHERE b.fact_id > :after ORDER BY b.fact_id LIMIT {_BATCH}"
    )
    notes = sa.text(
        "SELECT name, summary, metadata FROM bk_claims JOIN bk_sources ON bk_sources.id = source_id "
        "WHERE fact_id = :fact AND (summary IS NOT NULL OR metadata IS NOT NULL) "
        "ORDER BY role, name <> :source, bk_claims.id DESC"
    )

    def complete_belief(row: sa.Row[Any]) -> str:
        belief = with_probabilities(from_json(row.belief), from_json(row.weights))
        belief |= {
            "summary_source": None,
            "metadata_source": None,
            "observed_at": to_iso_string(row.observed_at),
        }
        if belief["summary"] or belief["metadata"]:
            for claim in connection.execute(notes, {"fact": row.fact_id, "source": belief["source"]}):
                annotations = {
                    "summary": claim.summary,
                    "metadata": claim.metadata and from_json(claim.metadata),
                }
                for field, note in annotations.items():
                    if note and note == belief[field] and not belief[f"{field}_source"]:
                        belief[f"{field}_source"] = claim.name
        return encode_json(belief)

    after = 0
    while rows := connection.execute(batch, {"after": after}).all():
        saved = [{"fact": row.fact_id, "verdict": row.id, "belief": complete_belief(row)} for row in rows]
        connection.execute(sa.text("UPDATE bk_beliefs SET belief = :belief WHERE fact_id = :fact"), saved)
        connection.execute(sa.text("UPDATE bk_verdicts SET belief = :belief WHERE id = :verdict"), saved)
        after = rows[-1].fact_id


def _add_addition_and_expiry_columns() -> None:
    op.add_column("bk_claims", sa.Column("addition_id", Id))
    op.add_column("bk_claims", sa.Column("former_id", Id))
    op.add_column("bk_claims", sa.Column("valid_until", sa.BigInteger))
    op.create_table(
        "bk_expiries",
        sa.Column("namespace_id", Id, primary_key=True),
        sa.Column("at", sa.BigInteger, primary_key=True),
        sa.Column("claim_id", Id, primary_key=True),
    )
