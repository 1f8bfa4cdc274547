"""An import gives the same claims and errors, however its rows are split into chunks and partitions."""

import csv
import io
import json
import random

import pytest

from beliefkit import InvalidInput, Store
from beliefkit.memory.core.notes import build_note_key
from beliefkit.memory.core.validation import check_name, check_value
from beliefkit.memory.importers.claim_reader import _parse_in_bulk
from beliefkit.tables import columns, text_blocks
from tests.memory.job_helpers import patch_batch_sizes

NOTE = "Ada is allergic to nuts."
NOTE_KEY = build_note_key(NOTE)


def format_csv(rows):
    csv.writer(file := io.StringIO(newline="")).writerows(rows)
    return io.StringIO(file.getvalue(), newline="")


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(text_blocks, "_MIN_FILE_CHARACTERS", 1)
    monkeypatch.setattr(text_blocks, "_BLOCK_CHARACTERS", 200)
    monkeypatch.setattr(columns, "_CHUNK_CHARACTERS", 1)
    monkeypatch.setattr(columns, "_MIN_CHUNK_ROWS", 4)


@pytest.mark.parametrize("seed", range(2))
def test_chunked_import_keeps_each_facts_claims_in_order(store, small_chunks, seed):
    rng = random.Random(seed)
    rows = [
        (rng.choice("AbÉ"), rng.choice("xy"), rng.choice(["1", "a, b", 'say "é"']), rng.choice("stu"))
        for _ in range(80)
    ]
    with patch_batch_sizes():
        store.import_claims(format_csv([("entity", "key", "value", "source"), *rows]))
    claims = list(map(json.loads, store.export(claims=True).splitlines()))
    assert [(c["entity"], c["key"], c["value"], c["source"]) for c in claims] == sorted(
        rows, key=lambda r: r[:2]
    )
    standing = {(c["entity"], c["key"], c["source"]): c["value"] for c in claims if c["status"] == "standing"}
    assert standing == {(entity, key, source): value for entity, key, value, source in rows}
    assert store.check().ok


def test_first_invalid_row_is_reported(small_chunks):
    rows = [[f"e{number}", "k", "v", "s", "50", "2020-01-01"] for number in range(40)]
    rows[31][4], rows[30][5] = "high", "never"
    rows[32].append("extra")
    header = ("entity", "key", "value", "source", "confidence", "observed_at")
    with Store(":memory:") as store, pytest.raises(InvalidInput, match="row 32, column 'observed_at'"):
        store.import_claims(format_csv([header, *rows]))


@pytest.mark.parametrize(
    "cell", ["a", " a ", "", "a,\nb", "\0", "\ud800", "e\u0301", "null", 1, 1.5, True, 10**400, float("inf")]
)
def test_bulk_parsing_agrees_with_validation(cell):
    for field, check in (("value", check_value), ("entity", lambda name: check_name("entity", name))):
        if (parsed := _parse_in_bulk(field, ["x", cell])) is not None:
            assert parsed == [check("x"), check(cell)]


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ([("entity", "key", "value"), ("ada", NOTE_KEY, "No allergy.")], {"source": "eve"}),
        ([("entity", "value"), ("ada", "No allergy.")], {"source": "eve", "key": NOTE_KEY}),
        ([("id", NOTE_KEY), ("ada", "No allergy.")], {"source": "eve", "entity_column": "id"}),
        ([("id", "eve"), ("ada", "No allergy.")], {"key": NOTE_KEY, "entity_column": "id"}),
        (
            [("entity", "key", "value", "kind", "beliefkit_format"), ("ada", NOTE_KEY, NOTE, "denial", 1)],
            {"source": "eve"},
        ),
    ],
)
def test_import_cannot_replace_or_deny_a_note(rows, options):
    with Store(":memory:") as store:
        store.write("ada", NOTE_KEY, NOTE, "ada")
        with pytest.raises(InvalidInput, match=r"row 2: The key .* identifies a note"):
            store.import_claims(format_csv(rows), **options)
        store.import_claims([{"entity": "ada", "key": NOTE_KEY, "value": NOTE, "source": "bob"}])
        assert store.read("ada", NOTE_KEY).value == NOTE


def test_retracted_claim_of_an_export_has_no_vote_beside_other_facts():
    with Store(":memory:") as original, Store(":memory:") as store:
        for source, city in (("a", "Hull"), ("b", "York"), ("c", "York")):
            original.write("acme", "city", city, source)
        original.retract("acme", "city", "b")
        original.retract("acme", "city", "c")
        store.write("bolt", "city", "Bath", "d")
        store.import_claims(io.StringIO(original.export(claims=True)))
        assert store.read("acme", "city").value == "Hull"
        assert store.check().ok


def test_first_import_groups_the_sources_of_one_agent(store):
    votes = (("fake1", "X", "bot"), ("fake2", "X", "bot"), ("crm", "Y", "sync"))
    store.import_claims(
        [
            {"entity": f"e{index}", "key": "k", "value": value, "source": source, "agent": agent}
            for index in range(30)
            for source, value, agent in votes
        ]
    )
    imported_records = {record.source: record.reliability for record in store.trust()}
    store.reconcile()
    assert imported_records == {record.source: record.reliability for record in store.trust()}


@pytest.mark.parametrize("repeat_count", [1, 20])
def test_date_order_that_changes_between_chunks_is_refused(store, small_chunks, repeat_count):
    dates = ["25/12/2024", "03/04/2024"] * 20 + ["12/25/2024", "03/04/2024"] * repeat_count
    rows = [("name", "born"), *((f"e{index}", date) for index, date in enumerate(dates))]
    with pytest.raises(InvalidInput, match="change from the order dmy to mdy"):
        store.import_claims(format_csv(rows), entity_column="name", source="hr")
    assert store.beliefs() == []
    store.import_claims(format_csv(rows), entity_column="name", source="hr", date_order="dmy")
    assert store.read("e1", "born").value == store.read("e41", "born").value == "2024-04-03"
