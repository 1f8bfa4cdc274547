"""A state machine that mixes every way of changing claims with every kind of erasure.

After each step `check` must pass, text that no claim has must be in no table, export or file, and a replica
that applies the change feed must equal the beliefs.
`benchmarks/erasure_sequences.py` runs many more sequences than the tests do.
"""

import itertools
import json
import re
from contextlib import suppress
from datetime import timedelta
from operator import itemgetter
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from sqlalchemy import Text, text

from beliefkit import InvalidInput, NotFound, Store
from beliefkit.memory.core.enums import CLAIM_KINDS
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.db import tables
from tests.memory.conftest import FakeClock

ENTITY_NAMES, KEY_NAMES = ["zqenta", "zqentb", "zqentc"], ["zqkeya", "zqkeyb"]
ENTITIES, KEYS = st.sampled_from(ENTITY_NAMES), st.sampled_from(KEY_NAMES)
SOURCES = st.sampled_from(["zqsrca", "zqsrcb", "zqsrcc"])
VALUES = st.sampled_from(["zqvala", "zqvalb", "zqvalc", "zqvald"])
CLAIM_VARIANTS = st.sampled_from(
    ["plain", "plain", "denial", "addition", "ruling", "expiry", "plan", "change"]
)
ROWS = st.fixed_dictionaries({"entity": ENTITIES, "key": KEYS, "value": VALUES})
WRITES = st.lists(
    st.tuples(ROWS, SOURCES, CLAIM_VARIANTS, st.sampled_from([30, 80, 95])), min_size=1, max_size=4
)
NOTES = st.sampled_from(
    [
        "I live in Zqnota.",
        "I live in Zqnotb.",
        "We moved to Zqnotc.",
        "Pia lives in Zqnotd.",
        "Pia lives in Zqnote.",
    ]
)
CLAIM_TEXT = re.compile(r"zq(?:(?:val|src|not)[a-z]|(?:sum|met|req)\d{3})")
get_claim_identity = itemgetter("entity", "key", "value", "source", "summary")
SELECT_ALL_TABLES = [
    text("SELECT terms FROM bk_words").columns(terms=Text),
    *(table.select() for table in tables.metadata.sorted_tables),
]
_sequence_numbers = itertools.count()


def get_replicated_fields(belief):
    """Return what the feed keeps current. It does not show that two notes are in dispute."""
    return belief.entity, belief.key, belief.value, belief.contested and not is_note(belief.key)


def parse_claims(export):
    rows = map(json.loads, export.splitlines())
    return [row | {"verdicts": None, "premises": None} for row in rows if row["kind"] in CLAIM_KINDS]


class ErasureMachine(RuleBasedStateMachine):
    def __init__(self, db):
        super().__init__()
        self.db, self.clock, self.write_count = db, FakeClock(), 0
        # An erased request id stays used in its namespace, even after a drop.
        self.store = Store(db, namespace=f"sequence-{next(_sequence_numbers)}", clock=self.clock)
        self.aliases = set()
        self.replica, self.cursor = None, None

    def teardown(self):
        with self.store:
            self.store.forget(all=True, drop=True)

    @initialize(
        schema=st.sampled_from([None, None, "many", "list"]),
        constraint=st.sampled_from([None, "unique", "forbid"]),
        has_feed=st.booleans(),
        writes=WRITES,
        more_writes=WRITES,
    )
    def populate_store(self, schema, constraint, has_feed, writes, more_writes):
        if schema:
            self.store.schema(KEY_NAMES[1], **{schema: True})
        if constraint == "unique":
            self.store.schema(KEY_NAMES[0], unique=True)
        elif constraint == "forbid":
            self.store.constraint("differ", forbid=[" != ".join(KEY_NAMES)])
        if has_feed:
            self.start_replica()
        self.write_claims([*writes, *more_writes])

    @rule(writes=WRITES)
    def write_claims(self, writes):
        for row, source, variant, confidence in writes:
            self.write_count += 1
            number, now = f"{self.write_count:03}", self.clock.now
            options = {"confidence": confidence, "summary": f"zqsum{number}", "request_id": f"zqreq{number}"}
            options |= {
                "plain": {"metadata": {"note": f"zqmet{number}"}},
                "addition": {"also": True},
                "ruling": {"force": True},
                "expiry": {"valid_until": now + timedelta(days=3)},
                "plan": {"valid_from": now + timedelta(days=3)},
                "change": {"valid_from": now - timedelta(days=1)},
            }.get(variant, {})
            # A list key refuses additions and denials.
            with suppress(InvalidInput):
                (self.store.deny if variant == "denial" else self.store.write)(
                    **row, source=source, **options
                )

    @rule(row=ROWS, source=SOURCES, indexes=st.lists(st.integers(0, 50), min_size=1, max_size=2))
    def write_conclusion(self, row, source, indexes):
        beliefs = self.store.beliefs()
        if premises := [beliefs[index % len(beliefs)] for index in indexes if beliefs]:
            # A cycle is refused.
            with suppress(InvalidInput):
                self.store.write(**row, source=source, depends_on=[(p.entity, p.key) for p in premises])

    @rule(notes=st.lists(st.tuples(NOTES, SOURCES, st.booleans()), min_size=1, max_size=3), entity=ENTITIES)
    def write_notes(self, notes, entity):
        for note, source, pin in notes:
            self.store.note(note, source=source, about=entity, pin=pin)

    @precondition(lambda self: self.replica is None)
    @rule()
    def start_replica(self):
        self.replica = {}

    @rule(days=st.sampled_from([1, 4, 200]))
    def advance_clock(self, days):
        self.clock.advance(days=days)

    @rule(rows=st.lists(ROWS, min_size=1, max_size=3), source=SOURCES, replace=st.booleans())
    def import_rows(self, rows, source, replace):
        self.store.import_claims(
            [row | {"source": source} for row in rows],
            again=True,
            replace=replace,
            allow_shrink=replace,
            allow_older=replace,
        )

    @precondition(lambda self: any(not record.undone_at for record in self.store.imports()))
    @rule(index=st.integers(0, 5))
    def undo_import(self, index):
        numbers = [record.number for record in self.store.imports() if not record.undone_at]
        self.store.undo(numbers[index % len(numbers)])

    @rule(index=st.integers(0, 50), kind=st.sampled_from(["source", "value", "reset"]))
    def withdraw_claim(self, index, kind):
        for claim in self.select_claims(index):
            fact = claim["entity"], claim["key"]
            with suppress(NotFound):
                if kind == "reset":
                    self.store.reset(*fact)
                elif claim["kind"] == "ruling":
                    self.store.retract(*fact, ruling=True)
                else:
                    self.store.retract(
                        *fact, claim["source"], **({kind: claim[kind]} if kind == "value" else {})
                    )

    @rule(names=st.permutations(ENTITY_NAMES) | st.permutations(KEY_NAMES))
    def merge_names(self, names):
        with suppress(InvalidInput, NotFound):
            self.store.merge(*names[:2], key=names[0] in KEY_NAMES)
            self.aliases.add(names[1])

    @precondition(lambda self: self.aliases)
    @rule(index=st.integers(0, 4))
    def unmerge_name(self, index):
        name = sorted(self.aliases)[index % len(self.aliases)]
        self.aliases.remove(name)
        with suppress(NotFound):
            self.store.unmerge(name, key=name in KEY_NAMES)

    @rule(index=st.integers(0, 50), field=st.sampled_from(["source", "request_id"]))
    def forget_claims(self, index, field):
        for claim in self.select_claims(index):
            if claim[field]:
                self.verify_erasure({field: claim[field]})

    @rule(
        index=st.integers(0, 50),
        fields=st.sampled_from([["entity"], ["entity", "key"], ["entity", "key", "source"]]),
        mentions=st.booleans(),
    )
    def forget_facts(self, index, fields, mentions):
        for claim in self.select_claims(index):
            self.verify_erasure({name: claim[name] for name in fields}, mentions and "source" not in fields)

    @precondition(lambda self: self.write_count > 12)
    @rule()
    def forget_all(self):
        self.store.forget(all=True)
        assert "zq" not in self.dump_database()

    @invariant()
    def verify_consistency(self):
        assert self.store.check().problems == []
        export = self.store.export(claims=True)
        stored_texts = set(CLAIM_TEXT.findall(json.dumps(parse_claims(export)).lower()))
        assert set(CLAIM_TEXT.findall(self.dump_database(export))) <= stored_texts

    @invariant()
    def verify_replica(self):
        if self.replica is None:
            return
        for change in self.store.changes(after=self.cursor):
            self.cursor, self.replica[change.fact_id] = change.cursor, change.belief
        replicated = sorted(map(get_replicated_fields, filter(None, self.replica.values())))
        assert replicated == sorted(map(get_replicated_fields, self.store.beliefs()))

    def verify_erasure(self, scope, mentions=False):
        """Assert that `forget` erases exactly the claims in `scope`, and that its receipt is true."""
        before = self.list_claims()
        spares_rulings = {"key", "source"} <= scope.keys()
        erased = [
            claim
            for claim in before
            if scope.items() <= claim.items() and not (spares_rulings and claim["kind"] == "ruling")
        ]
        if mentions and "key" in scope:
            values = {claim["value"] for claim in erased}
            erased = [claim for claim in before if claim["value"] in values]
        preview = self.store.forget(**scope, mentions=mentions, dry_run=True)
        receipt = self.store.forget(**scope, mentions=mentions)
        assert preview.claims == receipt.claims == len(erased)
        assert sorted(map(get_claim_identity, self.list_claims()), key=repr) == sorted(
            (get_claim_identity(claim) for claim in before if claim not in erased), key=repr
        )
        if not receipt.remains:
            contents = self.dump_database()
            searched = [claim["value"] for claim in erased] if "key" in scope else scope.values()
            assert [name for name in searched if name.lower() in contents] == []

    def select_claims(self, index):
        """Return a list of one stored claim, or an empty list if there is none."""
        claims = self.list_claims()
        return [claims[index % len(claims)]] if claims else []

    def list_claims(self):
        return parse_claims(self.store.export(claims=True))

    def dump_database(self, export=None):
        """Return all rows, the export (which has the verdicts' text) and any SQLite files, lowercased."""
        with self.store._context.transactions("read") as namespace:
            rows = repr([namespace.tx.fetch_rows(statement) for statement in SELECT_ALL_TABLES])
        files = [] if "://" in self.db else Path(self.db).parent.glob(f"{Path(self.db).name}*")
        file_contents = "".join(path.read_bytes().lower().decode("latin-1") for path in files)
        return (rows + (export or self.store.export(claims=True))).lower() + file_contents
