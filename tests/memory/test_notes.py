"""Notes that repeat, replace or contradict each other."""

import json
import sqlite3
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import InvalidInput, NotFound, Store
from beliefkit.common.errors import ModelError
from beliefkit.memory.core.notes import build_note_key
from beliefkit.memory.store import compare_pending_notes, list_namespaces_with_pending_notes
from beliefkit.models.protocol import Reply

LISBON, BERLIN, OSLO = (f"I live in {city}." for city in ("Lisbon", "Berlin", "Oslo"))
MENTORS = "Pia mentors Lars.", "Pia mentors Odile."


@pytest.fixture
def memory(clock):
    with Store(":memory:", clock=clock) as store:
        yield store


def write_notes(store, *texts, source="sam", **options):
    return [store.note(text, source=source, **options).key for text in texts]


def get_context_values(store, query="Where do I live?"):
    return {belief.value for belief in store.context(query).beliefs}


def list_current_texts(store, entity="sam"):
    return {belief.value for belief in store.read_all(entity) if not belief.replaced_by}


def test_later_note_replaces_earlier_one_on_every_read(store, clock):
    old = store.note(LISBON, source="sam")
    clock.advance(days=1)
    new = store.note(BERLIN, source="sam")
    assert (new.action, new.contested) == ("updated", False)
    assert get_context_values(store) == get_context_values(store, "Lisbon") == {BERLIN}
    assert [hit.value for hit in store.search("Lisbon")] == [BERLIN]
    assert [hit.replaced_by for hit in store.search("Lisbon", source="sam")] == [new.key]
    assert (store.read("sam", old.key).value, store.read("sam", old.key).replaced_by) == (LISBON, new.key)
    assert [(rival.key, rival.relation) for rival in store.why("sam", old.key).rivals] == [
        (new.key, "replaced")
    ]
    history = store.history("sam", old.key)
    assert [(period.value, period.held_until) for period in history] == [(LISBON, new.at), (BERLIN, None)]
    assert [json.loads(line)["value"] for line in store.export(format="jsonl").splitlines()] == [BERLIN]
    assert store.review(disputed=True) == []


def test_backdated_note_does_not_replace_later_one(memory):
    memory.note(BERLIN, source="sam", observed_at="2020")
    assert memory.note(LISBON, source="sam", observed_at="2019").action == "outweighed"
    assert list_current_texts(memory) == {BERLIN}


def test_trust_decides_between_sources_at_the_time_of_reading(memory):
    trusted, rumour = "Acme's bank is Nordea.", "Acme's bank is Shady."
    memory.note(trusted, source="crm", about="acme", observed_at="2020-01-01")
    memory.note(rumour, source="web", about="acme", observed_at="2020-01-01")
    assert {b.value: b.contested for b in memory.context("Acme's bank").beliefs} == {
        trusted: True,
        rumour: True,
    }
    assert [(entry.value, entry.alternatives[0].value) for entry in memory.review()] == [(rumour, trusted)]
    memory.trust("web", 0.2)
    assert list_current_texts(memory, "acme") == {trusted}
    memory.note(rumour, source="web", about="acme")
    assert trusted in get_context_values(memory, "Acme's bank")


def test_ruling_for_a_rival_settles_the_dispute(memory):
    first, second = write_notes(memory, *MENTORS, source="hr")
    (entry,) = memory.review()
    memory.write(
        "hr", entry.key, MENTORS[0], source="ann", force=True, evidence_version=entry.evidence_version
    )
    assert (memory.review(), memory.read("hr", second).replaced_by) == ([], first)
    assert [belief.key for belief in memory.context("Who does Pia mentor?").beliefs] == [first]


def test_each_source_has_its_own_first_person(memory):
    write_notes(memory, LISBON, source="ann", about="team")
    write_notes(memory, BERLIN, source="bob", about="team")
    write_notes(memory, OSLO, source="ann")
    assert not any(belief.replaced_by or belief.contested for belief in memory.beliefs())


def test_replaced_clause_leaves_the_rest_of_its_note(memory):
    write_notes(memory, "I live in Lisbon. My dog is called Rex.", BERLIN)
    assert get_context_values(memory) == {BERLIN}
    text = memory.context("What is my dog called?").text
    assert "Rex" in text and "Lisbon" not in text


def test_repeats_take_one_line(memory):
    write_notes(memory, "Sam likes green.", "Sam loves green", "I really like green.", "Sam enjoys green!")
    assert len(memory.context("What does Sam like?").beliefs) == 1


def test_both_sides_of_a_contradiction_reach_the_context(memory):
    write_notes(memory, "I climbed Etna with Bo.", "I have never climbed Etna.")
    assert [belief.contested for belief in memory.context("Bo").beliefs] == [True, True]


def test_frame_is_learned_to_take_one_value_until_a_ruling(memory):
    write_notes(memory, *MENTORS, source="hr")
    assert len(memory.review()) == 1
    write_notes(memory, *(f"{name} mentors Zed." for name in ("Al", "Bo", "Cy", "Di")), source="hr")
    assert MENTORS[0] not in list_current_texts(memory, "hr")
    write_notes(memory, "Al mentors Yan.", source="hr")
    memory.separate("hr", "Al mentors Zed.", "Al mentors Yan.")
    assert MENTORS[0] in list_current_texts(memory, "hr")


def test_separation_lasts_until_it_is_cleared(store, make_store, tmp_path):
    old, _ = write_notes(store, LISBON, BERLIN)
    assert [belief.replaced_by for belief in store.separate("sam", old, BERLIN)] == [None, None]
    store.forget("sam", *write_notes(store, "I like tea."))
    write_notes(store, BERLIN)
    store.export(tmp_path / "claims.jsonl", claims=True)
    (copy := make_store()).import_claims(tmp_path / "claims.jsonl")
    assert list_current_texts(store) == list_current_texts(copy) == {LISBON, BERLIN}
    store.separate("sam", LISBON, BERLIN, clear=True)
    assert list_current_texts(store) == {BERLIN}
    with pytest.raises(NotFound, match="no note 'I live in Oslo"):
        store.separate("sam", LISBON, OSLO)
    with pytest.raises(InvalidInput, match="two different notes"):
        store.separate("sam", old, LISBON)


def test_forget_erases_everything_derived_from_a_note(tmp_path):
    with Store(path := tmp_path / "notes.db") as store:
        old, new = write_notes(store, LISBON, BERLIN)
        store.separate("sam", old, new)
        store.forget("sam", new)
        assert store.why("sam", old).rivals == []
    assert b"Berlin" not in path.read_bytes() and new.encode() not in path.read_bytes()
    with closing(sqlite3.connect(path)) as connection:
        for table, expected in (("links", []), ("terms", [(1,)]), ("queue", [(1,)])):
            assert connection.execute(f"SELECT DISTINCT fact_id FROM bk_note_{table}").fetchall() == expected


def test_imported_and_merged_notes_compete(memory):
    rows = [
        {"entity": entity, "key": build_note_key(text), "value": text, "source": "sam", "observed_at": year}
        for entity, text, year in (("sam", LISBON, "2019"), ("sam", BERLIN, "2020"), ("Sam B", OSLO, "2021"))
    ]
    memory.import_claims(rows)
    assert list_namespaces_with_pending_notes(memory) == ["default"]
    compare_pending_notes(memory)
    assert (list_namespaces_with_pending_notes(memory), list_current_texts(memory)) == ([], {BERLIN})
    memory.merge("sam", "Sam B")
    assert list_current_texts(memory) == {OSLO}
    memory.unmerge("Sam B")
    assert list_current_texts(memory) == {BERLIN}


def test_long_chain_leads_to_the_latest_note(memory):
    write_notes(memory, *(f"The counter is {number}." for number in range(100, 160)))
    assert [hit.value for hit in memory.search("100")] == ["The counter is 159."]


def test_concurrent_notes_find_each_other(db):
    with Store(db) as store, ThreadPoolExecutor(4) as pool:
        store.note(LISBON, source="sam")
        list(
            pool.map(
                lambda city: store.note(f"I live in {city}.", source="sam"), ("Bonn", "Graz", "Lund", "Pau")
            )
        )
        assert (len(list_current_texts(store)), list_namespaces_with_pending_notes(store)) == (1, [])


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from(["note"] * 3 + ["retract", "forget"]), st.integers(0, 6)),
        min_size=10,
        max_size=16,
    )
)
def test_only_the_latest_remaining_note_stands(operations):
    remaining = []
    with Store(":memory:") as store:
        for operation, number in operations:
            text = f"My locker number is {number}."
            if operation == "note":
                store.note(text, source="sam")
            elif text in remaining:
                options = {"source": "sam"} if operation == "retract" else {}
                getattr(store, operation)("sam", build_note_key(text), **options)
            remaining = [other for other in remaining if other != text] + [text] * (operation == "note")
        assert list_current_texts(store) == set(remaining[-1:])


class ScriptedJudge:
    def __init__(self, *replies):
        self.replies, self.requests = list(replies), []

    def ask(self, prompt):
        self.requests.append(json.loads(prompt.messages[-1]["content"]))
        if isinstance(reply := self.replies.pop(0), Exception):
            raise reply
        return Reply(json.dumps({"relation": reply}))


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        (["conflict", "conflict"], {MENTORS[1]: False}),
        (["compatible", "compatible"], dict.fromkeys(MENTORS, False)),
        (["conflict", "compatible"], dict.fromkeys(MENTORS, True)),
        (["nonsense"], dict.fromkeys(MENTORS, True)),
        ([ModelError("It is down.")], dict.fromkeys(MENTORS, True)),
    ],
)
def test_chat_model_judges_a_doubtful_pair_once_and_not_during_note(replies, expected):
    with Store(":memory:", arbiter=(judge := ScriptedJudge(*replies))) as store:
        write_notes(store, *MENTORS, source="hr")
        assert judge.requests == []
        for _ in range(2):
            assert {belief.value: belief.contested for belief in store.context("Pia").beliefs} == expected
    assert len(judge.requests) == len(replies)


@pytest.fixture(scope="module")
def store_with_models():
    with Store(":memory:", load_models=True) as store:
        yield store


@pytest.fixture
def model_store(store_with_models, request):
    """Return a namespace that uses the local text models."""
    store = store_with_models.namespace(f"test-{zlib.crc32(request.node.name.encode())}")
    store.config("text-models", "local")
    return store


def test_local_text_models_compare_notes_that_predate_the_setting(store_with_models):
    texts = "I'm a teaching assistant.", "I've been promoted to head teacher."
    write_notes(store := store_with_models, *texts, "I adore sushi.")
    assert texts[0] in list_current_texts(store)
    store.config("text-models", "local")
    assert store.search("favourite food")[0].value == "I adore sushi."
    assert texts[0] not in list_current_texts(store)


@pytest.mark.parametrize(
    ("old", "new", "is_replaced"),
    [
        ("Jenna is on maternity leave.", "Jenna is back at work.", True),
        ("Preferred browser: Chrome", "Preferred browser: Firefox", True),
        ("My laptop is a ThinkPad.", "I replaced my ThinkPad with a MacBook.", True),
        ("I like tea.", "I like chess.", False),
        ("I live in Ghent.", "My sister moved to Bruges.", False),
        ("I work five days a week.", "I cut my pool visits to two a week.", False),
    ],
)
def test_classifier_decides_short_notes_in_any_order_of_arrival(model_store, old, new, is_replaced):
    model_store.note(new, source="sam")
    model_store.note(old, source="sam", observed_at="2020-03-01")
    model_store.reconcile()
    assert list_current_texts(model_store) == ({new} if is_replaced else {old, new})


def test_classifier_does_not_compare_two_speakers(model_store):
    texts = {"ann": "My laptop is a ThinkPad.", "bob": "I replaced my ThinkPad with a MacBook."}
    for source, text in texts.items():
        model_store.note(text, source=source, about="team")
    assert {b.value: b.contested for b in model_store.context("laptop ThinkPad").beliefs} == dict.fromkeys(
        texts.values(), False
    )


def test_notes_stay_pending_while_the_entailment_model_fails(monkeypatch):
    def raise_model_error(*_):
        raise ModelError("Out of memory.")

    with Store(":memory:", load_models=True) as store:
        store.config("text-models", "local")
        write_notes(store, "Jenna is on maternity leave.", "Jenna is back at work.")
        with monkeypatch.context() as patch:
            patch.setattr(
                "beliefkit.models.encoders.deberta.DebertaPairEncoder.encode_pairs", raise_model_error
            )
            assert len(store.search("Jenna")) == 2
        store.reconcile()
        assert list_current_texts(store) == {"Jenna is back at work."}


@pytest.mark.parametrize(
    ("old", "new", "is_replaced"),
    [
        (LISBON, "I moved to Berlin in 2010.", False),
        (LISBON, "I moved to Berlin in March 2010.", False),
        (LISBON, "I moved to Berlin in 2020.", True),
        ("I work at Acme.", "I left Acme in 2010.", False),
        ("I moved to Oslo in 2015.", "I moved to Berlin in 2010.", False),
        ("I moved to Oslo in 2005.", "I moved to Berlin in 2010.", True),
    ],
)
def test_event_replaces_a_note_only_from_the_year_of_that_note(memory, old, new, is_replaced):
    memory.note(old, source="sam", observed_at="2020-03-01")
    memory.note(new, source="sam")
    assert list_current_texts(memory) == ({new} if is_replaced else {old, new})
