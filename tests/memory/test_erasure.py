"""After each kind of erasure the text is not stored anywhere, and the other data is as if it
never existed.
"""

from pathlib import Path

import pytest
from hypothesis import given, settings
from sqlalchemy import Text, text

from beliefkit import InvalidInput
from beliefkit.memory.core.names import REQUEST_PART_SEPARATOR
from beliefkit.memory.db import tables
from tests.memory.conftest import TODAY
from tests.memory.test_promises import CLAIM_LISTS, make_tie_free, write_claims

SELECT_TERMS = text("SELECT terms FROM bk_words").columns(terms=Text)
SELECT_ALL_TABLES = [table.select() for table in tables.metadata.sorted_tables]


@pytest.fixture
def dump_database(store, db):
    """Return a function that dumps all rows, the claims export and any SQLite files as lowercase bytes."""

    def dump_contents():
        with store._context.transactions("read") as namespace:
            contents = repr(
                [namespace.tx.fetch_rows(statement) for statement in (SELECT_TERMS, *SELECT_ALL_TABLES)]
            ) + store.export(claims=True)
        files = [] if "://" in db else Path(db).parent.glob(f"{Path(db).name}*")
        return (contents.encode() + b"".join(path.read_bytes() for path in files)).lower()

    return dump_contents


def verify_erasure(store, dump_database, *names, **options):
    """Call `forget`, and assert that a dry run predicts its result and changes nothing."""
    before = store.export(claims=True)
    assert b"zyg" in dump_database()
    preview = store.forget(*names, **options, dry_run=True)
    assert store.export(claims=True) == before
    erasure = store.forget(*names, **options)
    specific_fields = {"dry_run", "targets", "pending"}
    assert preview.model_dump(exclude=specific_fields) == erasure.model_dump(exclude=specific_fields)
    assert b"zyg" not in dump_database()
    return erasure


def test_forget_source_reevaluates_remaining_claims(store, dump_database):
    store.schema("tags", many=True)
    for key, value in {"iban": "GOOD", "ceo": "Kim", "tags": "vip"}.items():
        store.write("Acme", key, value, source="crm", observed_at="2025")
    store.write("Acme", "iban", "zygA", source="zygweb", confidence=100, valid_from=TODAY)
    store.write("Acme", "iban", "GOOD", source="bank", confidence=1, observed_at="2025")
    store.write("Zygon", "zygkey", "zygB", source="zygweb")
    store.write("Acme", "tags", "zygC", source="zygweb")
    store.write("Acme", "ceo", "Kim", source="zygweb", confidence=30, summary="zygD", metadata={"zygE": 1})
    store.retract("Acme", "tags", source="zygweb")
    store.owner("zygweb", key="url")
    erasure = verify_erasure(store, dump_database, source="ZYGWEB")
    assert (erasure.facts, erasure.claims, erasure.remains) == (1, 4, [])
    assert {belief.key: belief.value for belief in store.read_all("Acme")} == {
        "iban": "GOOD",
        "ceo": "Kim",
        "tags": ["vip"],
    }
    assert {period.value for period in store.history("Acme", "iban")} == {"GOOD"}


def test_forget_request_erases_all_parts_and_restores_previous_value(store, dump_database, clock):
    store.write("sam", "city", "Lisbon", source="sam", request_id="m10")
    clock.advance(days=1)
    store.write(
        "sam",
        "city",
        "Zygtown",
        source="sam",
        request_id=f"m1{REQUEST_PART_SEPARATOR}0",
        summary="In Zygtown",
    )
    store.note("I am in Zygtown.", source="sam", request_id="m1")
    assert verify_erasure(store, dump_database, request_id="m1").claims == 2
    assert store.read("sam", "city").value == "Lisbon"


def test_forget_entity_reports_mentions_and_can_erase_them(store, dump_database):
    store.write("person/Zygmunt", "age", 40, source="hr")
    store.write("Acme", "contact", "Bo", source="web", confidence=10)
    store.write("Acme", "contact", "ZYGMUNT", source="crm")
    store.write("Zygmunt's sister", "city", "Oslo", source="hr")
    store.write("Acme", "open", "no", source="Zygmunt")
    store.write("Acme", "staff", 4, source="hr", summary="Zygmunt is on leave", metadata={"by": "zygmunt"})
    store.write("Acme", "staff", 4, source="hr")
    (remaining_mentions,) = store.forget("person/Zygmunt").remains
    assert all(
        location in remaining_mentions
        for location in ("the source", "'contact' of", "'city' of", "'staff' of")
    )
    erasure = verify_erasure(store, dump_database, "Zygmunt", mentions=True)
    assert (erasure.facts, erasure.claims, erasure.cleared) == (2, 3, 1)
    assert {belief.key: belief.value for belief in store.beliefs()} == {"contact": "Bo", "staff": 4}


def test_forget_fact_clears_shared_summary(store, dump_database):
    summary = "My phone is 912 with PIN zyg4471."
    store.write("sam", "phone", "912", source="sam", summary=summary)
    store.write("sam", "pin", "zyg4471", source="sam", summary=summary)
    store.note(f"Hello. {summary}", source="sam")
    store.note("My phone is old.", source="sam")
    assert verify_erasure(store, dump_database, "sam", "pin").cleared == 1
    assert [belief.value for belief in store.read_all("sam")] == ["My phone is old.", "912"]


def test_drop_erases_namespace_name_and_tokens(store, dump_database):
    user_store = store.namespace("zygmunt@example.com")
    user_store.write("e", "k", "v", source="s")
    secret = user_store.tokens.create("zyg-phone", any_source=True)
    assert "1 live token" in user_store.forget(all=True).remains[0]
    assert store.tokens.check(secret)
    assert verify_erasure(user_store, dump_database, all=True, drop=True).remains == []
    assert (store.tokens.check(secret), store.namespaces()) == (None, [])


@pytest.mark.parametrize(
    "options",
    [{}, {"entity": "e", "source": "s"}, {"source": "s", "mentions": True}, {"entity": "e", "drop": True}],
)
def test_ambiguous_forget_is_rejected(store, options):
    with pytest.raises(InvalidInput):
        store.forget(**options)


@settings(max_examples=15)
@given(claims=CLAIM_LISTS)
def test_forget_source_equals_never_writing_its_claims(make_store, claims):
    claims, source = make_tie_free(claims), claims[0]["source"]
    store, reference_store = (
        write_claims(make_store(), claims),
        write_claims(make_store(), [claim for claim in claims if claim["source"] != source]),
    )
    assert store.forget(source=source).claims
    store.reconcile()
    reference_store.reconcile()
    assert (store.export(), store.trust()) == (reference_store.export(), reference_store.trust())


def test_drop_erases_names_without_facts(store):
    store.write("asmith", "k", "v", "a")
    store.merge("Alice Quokka", "asmith")
    store.unmerge("asmith")
    store.forget(all=True, drop=True)
    assert store.namespace("next").write("alice quokka", "k", "v", "b").warning is None


def test_forget_removes_duplicate_only_import(store, write_table):
    path = write_table("entity,key,value,source,observed_at\ne,k,v,a,2020-01-01\n")
    assert [store.import_claims(path, again=True).claims for _ in range(2)] == [1, 0]
    store.forget("e")
    assert store.imports() == []


@pytest.mark.parametrize("entity", ["user/42", "42"])
def test_mentions_spare_unrelated_facts_with_same_number(store, entity):
    store.write(entity, "name", "Sam", source="crm")
    store.write("order/42", "total", 990, source="crm")
    store.write("user/7", "age", 42, source="crm")
    store.write("user/8", "score", 3.42, source="crm")
    store.write("user/42-7", "age", 30, source="crm")
    store.write("room", "temperature", 20, source="sensor-42")
    assert store.forget(entity, mentions=True).facts == 1
    assert len(store.beliefs()) == 5


def test_mentions_of_common_value_spare_other_entities(store):
    store.write("sam", "age", 42, source="crm")
    store.write("lee", "age", 42, source="crm")
    receipt = store.forget("sam", "age", mentions=True)
    assert store.read("lee", "age").value == 42
    assert "'age' of 'lee'" in receipt.remains[0]


def test_last_part_of_name_is_reported_but_not_erased(store):
    store.write("team/red", "lead", "Sam", source="crm")
    store.write("lee", "team", "team/red", source="crm")
    store.write("car", "colour", "red", source="crm")
    (remainder,) = store.forget("team/red", mentions=True).remains
    assert [belief.entity for belief in store.beliefs()] == ["car"]
    assert "'colour' of 'car'" in remainder


@pytest.mark.parametrize(
    ("name", "sentence", "longer_word"),
    [
        ("Ivan", "Ask IVAN's team.", "Ivanov"),
        ("Иван", "Это Иван, наш друг.", "Диван"),
        ("Άννα", "Η Άννα ήρθε.", "Ιωάννα"),
        ("علي", "جاء علي اليوم", "تعليم"),
        ("राम", "राम घर गया", "रामायण"),
        ("王明", "王明住在北京。", "王明华"),
        ("田中", "田中さんは東京にいます。", "田中山"),
    ],
)
def test_mentions_match_whole_words_in_any_script(store, name, sentence, longer_word):
    store.write(name, "age", 30, source="crm")
    store.note(sentence, source="crm", about="log")
    store.write(longer_word, "age", 31, source="crm")
    store.write("other", "contact", longer_word, source="crm")
    store.note(f"({longer_word})", source="crm", about="log")
    assert store.forget(name, mentions=True).facts == 2
    assert {belief.value for belief in store.beliefs()} == {31, longer_word, f"({longer_word})"}
