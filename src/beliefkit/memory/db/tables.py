"""Current table definitions. Any change requires a migration.

Times are microseconds and documents are JSON text. Claims and verdicts are the primary record, and only
`forget` deletes them. `beliefs`, source credit, and a claim's `role` and subsequent columns are derived from
them.
"""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    text,
)

VERSION_TABLE = "bk_version"
REVISIONS = ("0001", "0002", "0003")
"""All format revisions, oldest first. Listing them avoids importing Alembic for a current database."""

IdType = BigInteger().with_variant(Integer, "sqlite")
NameType = Text().with_variant(Text(collation="C"), "postgresql")
metadata = MetaData()

# A statement uses a partial index only if it repeats the index's condition, without bound parameters.
IS_NOTE_SQL = "substr(key, 1, 5) = 'note:'"
HAS_PIN_SQL = "replace(metadata, 'beliefkit.pinned', '') <> metadata"

namespaces = Table(
    "bk_namespaces",
    metadata,
    Column("id", IdType, primary_key=True),
    Column("name", NameType, nullable=False),
    Column("config", Text, nullable=False),
    Column("prior", Text),
    # Declared copies, and whether the last reconcile also ran copy detection.
    Column("copying", Text),
    Column("finds_copies", SmallInteger, nullable=False, server_default="1"),
    # A serialized `JobState`, while a job is running or interrupted.
    Column("job", Text),
    # The fields of `RefreshState`.
    Column("refresh_countdown", BigInteger, nullable=False, server_default="20"),
    Column("refresh_interval", BigInteger, nullable=False, server_default="20"),
    Column("epoch", BigInteger, nullable=False, server_default="0"),
    Column("learned_epoch", BigInteger, nullable=False, server_default="0"),
    # A serialized `Calibration`, if any sampled fact has a ruling.
    Column("calibration", Text),
    # The highest import number ever assigned. It outlives the record of an erased import.
    Column("last_import_number", Integer, nullable=False, server_default="0"),
    # The position before the change feed's first row. Null until the feed is first read.
    Column("feed_start", BigInteger),
    # The serialized constraints. It is null until the namespace has a constraint or a claim with premises.
    Column("dependencies", Text),
    Index("bk_namespaces_name", "name", unique=True),
)

keys = Table(
    "bk_keys",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    Column("key", NameType, primary_key=True),
    Column("rules", Text),
    Column("confusion", Text),
    Column("spread", Text),
    Column("learned_half_life", BigInteger),
)

sources = Table(
    "bk_sources",
    metadata,
    Column("id", IdType, primary_key=True),
    Column("namespace_id", IdType, nullable=False),
    Column("folded", NameType, nullable=False),
    Column("name", Text, nullable=False),
    Column("credit", Double, nullable=False, server_default="0"),
    Column("checked", Double, nullable=False, server_default="0"),
    Column("trust", Double),
    Column("copy_group", IdType),
    Column("lag", BigInteger),
    Index("bk_sources_name", "namespace_id", "folded", unique=True),
)

source_keys = Table(
    "bk_source_keys",
    metadata,
    Column("source_id", IdType, primary_key=True),
    Column("key", NameType, primary_key=True),
    Column("trust", Double),
    Column("confusion", Text),
    Column("completeness", Double),
    Column("agreed", Double, nullable=False, server_default="0"),
    Column("checked", Double, nullable=False, server_default="0"),
    Column("upheld", Double, nullable=False, server_default="0"),
    Column("ruled", Double, nullable=False, server_default="0"),
)

owners = Table(
    "bk_owners",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    Column("entity", NameType, primary_key=True),
    Column("key", NameType, primary_key=True),
    Column("source_id", IdType, nullable=False),
    # `normalize_name` of `entity`, by which other spellings of the entity find their owner.
    Column("normalized_entity", NameType, nullable=False, server_default=""),
    Index("bk_owners_normalized", "namespace_id", "normalized_entity"),
)

facts = Table(
    "bk_facts",
    metadata,
    Column("id", IdType, primary_key=True),
    Column("namespace_id", IdType, nullable=False),
    Column("entity", NameType, nullable=False),
    Column("key", NameType, nullable=False),
    # The namespace's epoch when a read last reevaluated the fact.
    Column("epoch", BigInteger, nullable=False, server_default="0"),
    # Nonzero if `review` drew the fact at random: see `repository.samples`.
    Column("sampled", SmallInteger, nullable=False, server_default="0"),
    Index("bk_facts_name", "namespace_id", "entity", "key", unique=True),
    Index(
        "bk_facts_notes",
        "namespace_id",
        "entity",
        "id",
        sqlite_where=text(IS_NOTE_SQL),
        postgresql_where=text(IS_NOTE_SQL),
    ),
    Index(
        "bk_facts_sampled",
        "namespace_id",
        "id",
        sqlite_where=text("sampled > 0"),
        postgresql_where=text("sampled > 0"),
    ),
)

names = Table(
    "bk_names",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    Column("kind", SmallInteger, primary_key=True),
    Column("loose", NameType, primary_key=True),
    Column("name", NameType, primary_key=True),
    sqlite_with_rowid=False,
)

aliases = Table(
    "bk_aliases",
    metadata,
    Column("id", IdType, primary_key=True),
    Column("namespace_id", IdType, nullable=False),
    Column("kind", SmallInteger, nullable=False),
    Column("name", NameType, nullable=False),
    Column("target", NameType, nullable=False),
    Column("root", NameType, nullable=False),
    Index("bk_aliases_name", "namespace_id", "kind", "name", unique=True),
    Index("bk_aliases_root", "namespace_id", "kind", "root"),
)

refusals = Table(
    "bk_refusals",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    Column("kind", SmallInteger, primary_key=True),
    # Two names that a user has declared distinct, in sorted order.
    Column("a", NameType, primary_key=True),
    Column("b", NameType, primary_key=True),
)

claims = Table(
    "bk_claims",
    metadata,
    Column("id", IdType, primary_key=True),
    Column("fact_id", IdType, nullable=False),
    Column("source_id", IdType, nullable=False),
    Column("kind", SmallInteger, nullable=False),
    Column("value", Text, nullable=False),
    Column("confidence", Double, nullable=False),
    Column("observed_at", BigInteger, nullable=False),
    Column("valid_from", BigInteger),
    Column("valid_until", BigInteger),
    Column("recorded_at", BigInteger, nullable=False),
    Column("agent", Text),
    Column("summary", Text),
    Column("metadata", Text),
    Column("request_id", NameType),
    # The original entity and key, as JSON, while a merge has moved the claim to another fact.
    Column("made_under", Text),
    # Shared by the rows of one import, which form one list under a list schema.
    Column("batch", IdType),
    Column("role", SmallInteger, nullable=False),
    # Inherited from the source's earlier claims for the same value. Null for the first such claim.
    Column("kept_change", BigInteger),
    Column("first_id", IdType),
    Column("summary_id", IdType),
    Column("metadata_id", IdType),
    Column("change_id", IdType),
    Column("addition_id", IdType),
    Column("former_id", IdType),
    Column("first_observed_at", BigInteger),
    Column("replaced_id", IdType),
    Column("replaced_date", BigInteger),
    # The numbers of the import that added the claim and of the import that withdrew it.
    Column("edition", Integer),
    Column("withdrawn_by", Integer),
    # The claim's `RecordedPremise` entries, as JSON.
    Column("premises", Text),
    Index(
        "bk_claims_premises",
        "fact_id",
        sqlite_where=text("premises IS NOT NULL"),
        postgresql_where=text("premises IS NOT NULL"),
    ),
    Index("bk_claims_fact", "fact_id", "role", "source_id", "observed_at"),
    Index("bk_claims_agent", "source_id", "agent"),
    Index("bk_claims_pins", "source_id", sqlite_where=text(HAS_PIN_SQL), postgresql_where=text(HAS_PIN_SQL)),
    Index(
        "bk_claims_request",
        "source_id",
        "request_id",
        sqlite_where=text("request_id IS NOT NULL"),
        postgresql_where=text("request_id IS NOT NULL"),
    ),
)

expiries = Table(
    "bk_expiries",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    Column("at", BigInteger, primary_key=True),
    Column("claim_id", IdType, primary_key=True),
)

verdicts = Table(
    "bk_verdicts",
    metadata,
    Column("id", IdType, primary_key=True),
    Column("fact_id", IdType, nullable=False),
    Column("claim_id", IdType),
    Column("at", BigInteger, nullable=False),
    Column("cause", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("belief", Text),
    Column("weights", Text, nullable=False),
    Column("made_under", Text),
    # These replace `belief` and `weights` in large verdicts: see `repository.compression`.
    Column("base_id", IdType),
    Column("place", Integer),
    Column("packed", LargeBinary),
    # If set, `belief`, `weights` and the start of `reason` are rendered from it: see `core.typed_verdicts`.
    Column("typed", LargeBinary),
    # Whether the verdict changed the belief's value or its contested flag.
    Column("is_change", SmallInteger, nullable=False, server_default="0"),
    Index("bk_verdicts_fact", "fact_id", "id"),
)

beliefs = Table(
    "bk_beliefs",
    metadata,
    Column("fact_id", IdType, primary_key=True, autoincrement=False),
    Column("claim_id", IdType, nullable=False),
    # The belief as JSON. If it is null, `reads.beliefs.load_beliefs` renders it from `typed`.
    Column("document", Text),
    Column("weight", Double, nullable=False),
    # 0: agreed. 1: disputed. 2: contested.
    Column("dispute", SmallInteger, nullable=False),
    # This fact's contribution to each source's record, so that it can be excluded or reverted.
    Column("credits", Text, nullable=False),
    Column("observed_at", BigInteger, nullable=False, server_default="0"),
    # Set if a refresh has changed the reason and weights without a new verdict. Empty if `typed` has them.
    Column("explanation", Text),
    Column("typed", LargeBinary),
)

changes = Table(
    "bk_changes",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("fact_id", IdType, nullable=False),
    # Null if the fact was erased or merged away.
    Column("verdict_id", IdType),
    Column("cause", Text, nullable=False),
    # Both are null once either has been erased.
    Column("entity", NameType),
    Column("key", NameType),
    Index("bk_changes_fact", "fact_id", "verdict_id"),
    sqlite_with_rowid=False,
)

steps = Table(
    "bk_steps",
    metadata,
    Column("id", IdType, primary_key=True),
    Column("namespace_id", IdType, nullable=False),
    *(
        Column(name, NameType, nullable=False)
        for name in ("first_entity", "first_key", "last_entity", "last_key")
    ),
    Column("kind", Text, nullable=False),
    Column("data", Text, nullable=False),
    Index("bk_steps_namespace", "namespace_id", "id"),
)

undecided = Table(
    "bk_undecided",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    Column("fact_id", IdType, primary_key=True),
    Column("since", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

cascades = Table(
    "bk_cascades",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    Column("stage", SmallInteger, primary_key=True),
    # A time or, if it is negative, the id of the cascade that a transaction started.
    Column("due_at", BigInteger, primary_key=True),
    Column("fact_id", IdType, primary_key=True),
    # The fact's names in the first two stages, since the fact may be deleted before they run.
    Column("entity", NameType, primary_key=True),
    Column("key", NameType, primary_key=True),
    Index("bk_cascades_due", "namespace_id", "due_at"),
    sqlite_with_rowid=False,
)

premise_edges = Table(
    "bk_premise_edges",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    Column("fact_id", IdType, primary_key=True),
    # Hashes of the premise's resolved entity and key, and of the entity alone.
    Column("digest", BigInteger, primary_key=True),
    Column("entity_digest", BigInteger, nullable=False),
    # Hash of the premise's value and probability when the conclusion was last decided.
    Column("seen_state", BigInteger, nullable=False, server_default="0"),
    Column("is_circular", SmallInteger, nullable=False, server_default="0"),
    # Whether the premise is a note that another note has replaced.
    Column("is_replaced", SmallInteger, nullable=False, server_default="0"),
    Index("bk_premise_edges_digest", "namespace_id", "digest", "seen_state"),
    Index("bk_premise_edges_entity", "namespace_id", "entity_digest"),
    sqlite_with_rowid=False,
)

value_index = Table(
    "bk_value_index",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    # Hash of a believed value that must be unique, or that a constraint follows to an entity.
    Column("digest", BigInteger, primary_key=True),
    Column("fact_id", IdType, primary_key=True),
    Index("bk_value_index_fact", "namespace_id", "fact_id"),
    sqlite_with_rowid=False,
)

violations = Table(
    "bk_violations",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    # The fields of `ViolationRow`.
    Column("anchor_id", IdType, primary_key=True),
    Column("rule", NameType, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("fact_id", IdType, primary_key=True),
    Index("bk_violations_fact", "namespace_id", "fact_id"),
    sqlite_with_rowid=False,
)

tokens = Table(
    "bk_tokens",
    metadata,
    Column("id", IdType, primary_key=True),
    Column("namespace_id", IdType, nullable=False),
    Column("name", Text, nullable=False),
    Column("digest", NameType, nullable=False),
    Column("sources", Text),
    Column("admin", SmallInteger, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("revoked_at", BigInteger),
    Column("read_only", SmallInteger, nullable=False, server_default="0"),
    Column("prefix", Text),
    Column("expires_at", BigInteger),
    Column("granter_id", IdType),
    Index("bk_tokens_digest", "digest", unique=True),
)

links = Table(
    "bk_links",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    # Hash of the three names, which together may exceed the size limit of an index entry.
    Column("digest", NameType, primary_key=True),
    Column("from_entity", NameType, nullable=False),
    Column("relation", NameType, nullable=False),
    Column("to_entity", NameType, nullable=False),
    Column("created_by", Text, nullable=False),
    Column("properties", Text, nullable=False),
    Index("bk_links_from", "namespace_id", "from_entity"),
    Index("bk_links_to", "namespace_id", "to_entity"),
)

agents = Table(
    "bk_agents",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    Column("name", NameType, primary_key=True),
    Column("profile", Text, nullable=False),
    Column("registered_at", BigInteger, nullable=False),
)

requests = Table(
    "bk_requests",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    # For `remember`, hashes of the request id, its source and its messages. An erasure clears the last.
    # For an erased claim, `digest` hashes its namespace, source and request id, and the others are empty.
    Column("digest", NameType, primary_key=True),
    Column("source", NameType, primary_key=True),
    Column("said", Text, nullable=False),
)

journal = Table(
    "bk_journal",
    metadata,
    Column("id", IdType, primary_key=True),
    Column("namespace_id", IdType, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("actor", Text, nullable=False),
    Column("via", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("detail", Text, nullable=False),
    # The action's targets. Each is set to null when that target is erased.
    Column("claim_id", IdType),
    Column("source_id", IdType),
    Column("original_id", IdType),
    Column("entity", NameType),
    Column("key", NameType),
    Index("bk_journal_namespace", "namespace_id", "id"),
)

imports = Table(
    "bk_imports",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    Column("digest", NameType, primary_key=True),
)

editions = Table(
    "bk_editions",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("digest", NameType, nullable=False),
    Column("source", NameType),
    Column("undone_at", BigInteger),
    Column("details", Text, nullable=False),
)

vectors = Table(
    "bk_vectors",
    metadata,
    Column("fact_id", IdType, primary_key=True, autoincrement=False),
    Column("model", Text, nullable=False),
    Column("digest", BigInteger, nullable=False),
    Column("vector", LargeBinary, nullable=False),
)

note_queue = Table(
    "bk_note_queue",
    metadata,
    Column("fact_id", IdType, primary_key=True, autoincrement=False),
    Column("namespace_id", IdType, nullable=False),
    Column("level", SmallInteger, nullable=False),
    Index("bk_note_queue_level", "namespace_id", "level", "fact_id"),
)

note_terms = Table(
    "bk_note_terms",
    metadata,
    Column("hash", BigInteger, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("fact_id", IdType, primary_key=True),
    Index("bk_note_terms_fact", "fact_id"),
    sqlite_with_rowid=False,
)

note_links = Table(
    "bk_note_links",
    metadata,
    *(
        Column(name, BigInteger, primary_key=True)
        for name in ("fact_id", "rival_id", "statement", "rival_statement")
    ),
    Column("namespace_id", IdType, nullable=False),
    Column("relation", SmallInteger, nullable=False),
    Column("level", SmallInteger, nullable=False),
    Column("pattern", BigInteger),
    Index("bk_note_links_rival", "rival_id"),
    Index("bk_note_links_relation", "namespace_id", "relation", "level"),
    sqlite_with_rowid=False,
)

shards = Table(
    "bk_shards",
    metadata,
    Column("namespace_id", IdType, primary_key=True),
    Column("shard", SmallInteger, primary_key=True),
    Column("stamp", BigInteger, nullable=False),
)
