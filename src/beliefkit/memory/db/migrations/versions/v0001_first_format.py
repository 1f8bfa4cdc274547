"""The first format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _create_settings_tables()
    _create_record_tables()
    _create_derived_tables()
    _create_server_tables()
    _create_search_tables()


def _create_settings_tables() -> None:
    op.create_table(
        "bk_namespaces",
        sa.Column("id", Id, primary_key=True),
        sa.Column("name", Name, nullable=False),
        sa.Column("config", sa.Text, nullable=False),
        sa.Column("prior", sa.Text),
    )
    op.create_index("bk_namespaces_name", "bk_namespaces", ["name"], unique=True)
    op.create_table(
        "bk_keys",
        sa.Column("namespace_id", Id, primary_key=True),
        sa.Column("key", Name, primary_key=True),
        sa.Column("rules", sa.Text),
        sa.Column("confusion", sa.Text),
    )
    op.create_table(
        "bk_sources",
        sa.Column("id", Id, primary_key=True),
        sa.Column("namespace_id", Id, nullable=False),
        sa.Column("folded", Name, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("credit", sa.Double, nullable=False, server_default="0"),
        sa.Column("checked", sa.Double, nullable=False, server_default="0"),
        sa.Column("trust", sa.Double),
        sa.Column("copy_group", Id),
    )
    op.create_index("bk_sources_name", "bk_sources", ["namespace_id", "folded"], unique=True)
    op.create_table(
        "bk_source_keys",
        sa.Column("source_id", Id, primary_key=True),
        sa.Column("key", Name, primary_key=True),
        sa.Column("trust", sa.Double),
        sa.Column("confusion", sa.Text),
    )


def _create_record_tables() -> None:
    op.create_table(
        "bk_facts",
        sa.Column("id", Id, primary_key=True),
        sa.Column("namespace_id", Id, nullable=False),
        sa.Column("entity", Name, nullable=False),
        sa.Column("key", Name, nullable=False),
    )
    op.create_index("bk_facts_name", "bk_facts", ["namespace_id", "entity", "key"], unique=True)
    op.create_table(
        "bk_claims",
        sa.Column("id", Id, primary_key=True),
        sa.Column("fact_id", Id, nullable=False),
        sa.Column("source_id", Id, nullable=False),
        sa.Column("kind", sa.SmallInteger, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
        sa.Column("confidence", sa.Double, nullable=False),
        sa.Column("observed_at", sa.BigInteger, nullable=False),
        sa.Column("valid_from", sa.BigInteger),
        sa.Column("recorded_at", sa.BigInteger, nullable=False),
        sa.Column("agent", sa.Text),
        sa.Column("summary", sa.Text),
        sa.Column("metadata", sa.Text),
        sa.Column("request_id", Name),
        sa.Column("role", sa.SmallInteger, nullable=False),
        sa.Column("kept_change", sa.BigInteger),
        sa.Column("first_id", Id),
        sa.Column("summary_id", Id),
        sa.Column("metadata_id", Id),
    )
    op.create_index("bk_claims_fact", "bk_claims", ["fact_id", "role", "source_id", "observed_at"])
    requested = sa.text("request_id IS NOT NULL")
    op.create_index(
        "bk_claims_request", "bk_claims", ["request_id"], sqlite_where=requested, postgresql_where=requested
    )
    op.create_table(
        "bk_verdicts",
        sa.Column("id", Id, primary_key=True),
        sa.Column("fact_id", Id, nullable=False),
        sa.Column("claim_id", Id),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("belief", sa.Text),
        sa.Column("weights", sa.Text, nullable=False),
    )
    op.create_index("bk_verdicts_fact", "bk_verdicts", ["fact_id", "id"])
    op.create_table(
        "bk_imports",
        sa.Column("namespace_id", Id, primary_key=True),
        sa.Column("digest", Name, primary_key=True),
    )


def _create_derived_tables() -> None:
    op.create_table(
        "bk_beliefs",
        sa.Column("fact_id", Id, primary_key=True, autoincrement=False),
        sa.Column("claim_id", Id, nullable=False),
        sa.Column("belief", sa.Text, nullable=False),
        sa.Column("weight", sa.Double, nullable=False),
        sa.Column("dispute", sa.SmallInteger, nullable=False),
        sa.Column("credits", sa.Text, nullable=False),
    )


def _create_server_tables() -> None:
    op.create_table(
        "bk_tokens",
        sa.Column("id", Id, primary_key=True),
        sa.Column("namespace_id", Id, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("digest", Name, nullable=False),
        sa.Column("sources", sa.Text),
        sa.Column("admin", sa.SmallInteger, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("revoked_at", sa.BigInteger),
    )
    op.create_index("bk_tokens_digest", "bk_tokens", ["digest"], unique=True)
    op.create_table(
        "bk_links",
        sa.Column("namespace_id", Id, primary_key=True),
        sa.Column("digest", Name, primary_key=True),
        sa.Column("from_entity", Name, nullable=False),
        sa.Column("relation", Name, nullable=False),
        sa.Column("to_entity", Name, nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("properties", sa.Text, nullable=False),
    )
    op.create_index("bk_links_from", "bk_links", ["namespace_id", "from_entity"])
    op.create_index("bk_links_to", "bk_links", ["namespace_id", "to_entity"])
    op.create_table(
        "bk_agents",
        sa.Column("namespace_id", Id, primary_key=True),
        sa.Column("name", Name, primary_key=True),
        sa.Column("profile", sa.Text, nullable=False),
        sa.Column("registered_at", sa.BigInteger, nullable=False),
    )


def _create_search_tables() -> None:
    if op.get_bind().dialect.name == "sqlite":
        op.execute(
            "CREATE VIRTUAL TABLE bk_words USING fts5"
            """(terms, detail=none, columnsize=0, tokenize="ascii tokenchars '.+#'")"""
        )
    else:
        op.execute('CREATE TABLE bk_words (rowid bigint PRIMARY KEY, terms text COLLATE "C" NOT NULL)')
        op.execute("CREATE INDEX bk_words_terms ON bk_words USING gin (string_to_array(terms, ' '))")
    op.create_table(
        "bk_shards",
        sa.Column("namespace_id", Id, primary_key=True),
        sa.Column("shard", sa.SmallInteger, primary_key=True),
        sa.Column("stamp", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "bk_vectors",
        sa.Column("fact_id", Id, primary_key=True, autoincrement=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("digest", sa.BigInteger, nullable=False),
        sa.Column("vector", sa.LargeBinary, nullable=False),
    )
