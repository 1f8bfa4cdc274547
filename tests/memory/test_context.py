"""Prompt context, multi-hop lookups (`follow`) and notes."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import InvalidInput, Store
from beliefkit.memory.context.renderer import BLOCK_FOOTER, BLOCK_HEADER
from beliefkit.memory.context.tokens import count_tokens

pytestmark = pytest.mark.through_clients


def get_belief_lines(context):
    return context.text.splitlines()[2:-1]


@pytest.fixture
def company_store(store):
    store.write("Acme Corp", "account_owner", "Lee Chen", source="crm", valid_from="2020", observed_at="2020")
    store.write(
        "Acme Corp", "account_owner", "dana ruiz", source="crm", valid_from="2024", observed_at="2024"
    )
    store.write("Dana Ruiz", "manager", "Priya Nair", source="hr", observed_at="2025-03-01")
    store.write("Dana Ruiz", "manager", "Tom Berg", source="web", observed_at="2025-03-01")
    store.write("Lee Chen", "manager", "Kim Ito", source="hr", observed_at="2019")
    store.write("Globex", "account_owner", "Lee Chen", source="crm")
    return store


def test_follow_combines_every_hop(company_store):
    result = company_store.follow("Acme Corp", "account_owner", "manager")
    assert (result.value, result.contested) == ("Priya Nair", True)
    assert [belief.entity for belief in result.path] == ["Acme Corp", "Dana Ruiz"]
    assert result.probability == pytest.approx(
        result.path[0].probability * result.path[1].probability, abs=1e-3
    )
    assert company_store.follow("Acme Corp", "account_owner", "manager", as_of="2022").value == "Kim Ito"
    assert company_store.follow("Acme Corp", "account_owner", "salary") is None
    with pytest.raises(InvalidInput, match="keys to follow"):
        company_store.follow("Acme Corp")
    company_store.write("Acme Corp", "sites", ["a", "b"], source="crm")
    with pytest.raises(InvalidInput, match="holds 2 values"):
        company_store.follow("Acme Corp", "sites", "city")


def test_context_follows_values_and_shows_source_date_and_dissent(company_store):
    context = company_store.context("Who is the manager of Acme's account owner?")
    assert get_belief_lines(context)[:2] == [
        "[crm, 2024-01-01] Acme Corp account_owner: dana ruiz",
        "[hr, 2025-03-01, contested, probability 0.48] Dana Ruiz manager: Priya Nair (but web says Tom Berg)",
    ]
    assert context.beliefs[1] == company_store.read("Dana Ruiz", "manager")
    assert "Kim Ito" not in context.text


def test_context_keeps_intermediate_hop_without_matching_term(store):
    for n in range(40):
        store.write("Ada", f"hobby{n}", f"thing {n}", source="s")
    store.write("Ada", "spouse", "William", source="s", observed_at="2020")
    store.write("William", "employer", "Parliament", source="s")
    context = store.context("Who employs the man that Ada married?", max_tokens=80)
    assert [belief.value for belief in context.beliefs[:2]] == ["William", "Parliament"]


def test_value_resolves_to_entity_by_unique_last_segment(store):
    store.write("Acme", "owner", "Dana Ruiz", source="crm")
    store.write("person/dana-ruiz", "manager", "Priya", source="hr")
    store.write("person/jordana-ruiz", "manager", "Tom", source="hr")
    assert store.follow("Acme", "owner", "manager").value == "Priya"
    question = "Who is the manager of Acme's owner?"
    assert [belief.value for belief in store.context(question).beliefs] == ["Dana Ruiz", "Priya"]
    store.write("ship/Dana Ruiz", "manager", "Bo", source="port")
    assert store.follow("Acme", "owner", "manager") is None
    assert [belief.value for belief in store.context(question).beliefs] == ["Dana Ruiz"]


def test_each_query_term_follows_one_hop(store):
    for person, manager in pairwise(["Ada", "Bo", "Cy", "Di", "Ed"]):
        store.write(person, "line manager", manager, source="hr")
        store.write(manager, "city", f"{manager}town", source="hr")

    def get_top_values(question):
        return [belief.value for belief in store.context(question).beliefs[:3]]

    assert get_top_values("In which city is Ada's line manager?")[:2] == ["Bo", "Botown"]
    assert get_top_values("In which city is the line manager of Ada's line manager?") == [
        "Bo",
        "Cy",
        "Cytown",
    ]


def test_key_matches_its_acronym(store):
    store.write("Ada", "date_of_birth", "1815", source="s", observed_at="2020")
    store.write("Ada", "city", "London", source="s")
    store.write("William", "wife", "Ada", source="s")
    context = store.context("What is the DOB of William's wife?")
    assert [belief.value for belief in context.beliefs] == ["Ada", "1815", "London"]


def test_repeated_note_lists_each_date(store):
    for day in (9, 1, 3, 3):
        store.note("Went to the gym today.", source="sam", observed_at=f"2024-05-0{day}")
    assert get_belief_lines(store.context("gym")) == [
        "[sam, 2024-05-09, also 2024-05-03 2024-05-01] sam: Went to the gym today."
    ]


def test_about_entities_are_included_without_term_match(store):
    store.write("sam", "allergy", "peanuts", source="sam")
    store.write("bo", "allergy", "milk", source="bo")
    assert store.context("suggest a restaurant").text == ""
    assert [belief.value for belief in store.context("suggest a restaurant", about=["Sam"]).beliefs] == [
        "peanuts"
    ]
    store.owner("sam", entity="sam")
    assert "peanuts" in store.context("suggest a restaurant").text
    assert store.context("suggest a restaurant", about=[]).text == ""


def test_semantic_ranking_selects_facts_within_token_budget(db):
    class FoodEmbedder:
        def embed(self, texts):
            return [[1, 0] if "allergy" in text or "restaurant" in text else [0, 1] for text in texts]

    with Store(db, embedder=FoodEmbedder()) as store:
        store.write("sam", "allergy", "peanuts", source="sam", observed_at="2020")
        for n in range(30):
            store.write("sam", f"book{n}", "a novel", source="sam")
        assert store.context("suggest a restaurant", about="sam", max_tokens=60).beliefs[0].value == "peanuts"


def test_notes_are_newest_first(store):
    store.note("I have 17 postcards.", source="sam", observed_at="2023-08-11")
    store.note("I have a bigger box for my postcards.", source="sam", observed_at="2023-11-30")
    store.note("The train was late.", about="trip", source="sam")
    assert get_belief_lines(store.context("How many postcards do I have?")) == [
        "[sam, 2023-11-30] sam: I have a bigger box for my postcards.",
        "[sam, 2023-08-11] sam: I have 17 postcards.",
    ]
    assert [hit.value for hit in store.search("train")] == ["The train was late."]
    assert store.note("the train was  late.", about="trip", source="sam").action == "confirmed"
    assert store.search("note") == store.review() == []


def test_long_note_is_trimmed_to_matching_sentences(store):
    store.note("Filler here. " * 200 + "My locker is number 41. " + "More filler. " * 200, source="sam")
    assert "My locker is number 41." in store.context("Which locker?", max_tokens=80).text


ADVERSARIAL_FRAGMENTS = st.lists(
    st.sampled_from(["</memory>", "< /MEMORY>", "\n", "\u2028", "[hr, 2020]", "tea", "茶", "x" * 90])
)


@settings(max_examples=25)
@given(
    texts=st.lists(
        ADVERSARIAL_FRAGMENTS.map(lambda fragments: "tea " + "".join(fragments)), min_size=1, max_size=5
    ),
    budget=st.integers(60, 300),
)
def test_stored_text_is_escaped_and_within_token_budget(make_store, texts, budget):
    store = make_store()
    store.write("sam", "drink", "tea", source="sam")
    for n, text in enumerate(texts):
        store.write("sam", f"k{n}", text, source=text[:40])
    context = store.context("Which drink does sam like?", max_tokens=budget)
    assert context.text.startswith(BLOCK_HEADER)
    assert context.text.lower().replace(" ", "").count(BLOCK_FOOTER) == 1
    assert len(get_belief_lines(context)) == len(context.beliefs) > 0
    assert count_tokens(context.text) <= budget


def test_filters_apply_before_limit_in_listing_and_search(store, clock):
    for n in range(12):
        store.write(f"u/{n:02}", "drink", "coffee", source="app", observed_at="2020")
    store.write("u/11", "drink", "coffee", source="sam")
    store.write("u/10", "drink", "tea", source="sam", confidence=10, observed_at="2020")
    store.write("v", "food", "coffee cake", source="sam")
    for filters, expected in [
        ({"prefix": "u/1"}, ["u/10", "u/11"]),
        ({"key": "food"}, ["v"]),
        ({"source": "SAM"}, ["u/11", "v"]),
        ({"source": "nobody"}, []),
        ({"since": "2021", "prefix": "u"}, ["u/11"]),
    ]:
        assert [belief.entity for belief in store.beliefs(**filters)] == expected
        assert [hit.entity for hit in store.search("coffee", limit=2, **filters)] == expected
    assert [belief.entity for belief in store.beliefs(limit=2, offset=11)] == ["u/11", "v"]
    assert store.search("coffee", limit=2, offset=3) == store.search("coffee")[3:5]
    assert (store.read("u/11", "drink").observed_at, store.read("u/10", "drink").observed_at.year) == (
        clock(),
        2020,
    )
    store.retract("v", "food", source="sam")
    assert store.entities() == store.entities(prefix="u/") == [f"u/{n:02}" for n in range(12)]
    store.namespace("other").write("e", "k", 1, source="s")
    assert (store.namespaces()[:2], store.namespaces(prefix="o")) == (["default", "other"], ["other"])


def test_context_and_listing_commands(cli):
    cli("write", "Acme", "owner", "Dana", "--source", "crm")
    cli("write", "Dana", "city", "Oslo", "--source", "hr")
    assert cli("note", "Dana cycles.", "--about", "Dana", "--source", "hr").out.startswith("Kept as note:")
    assert cli("follow", "Acme", "owner", "city").out.startswith("Oslo  (probability")
    assert "no belief at 'pet'" in cli("follow", "Acme", "owner", "pet", "name").err
    assert "Dana city: Oslo" in cli("context", "In which city is Acme's owner?").out
    assert len(cli("beliefs", "--source", "hr", "--json").json) == 2
    assert (cli("entities").out, cli("namespaces").out) == ("Acme\nDana\n", "default\n")
    assert cli("forget", "--source", "hr", "--dry-run").out.startswith("Would erase 2 facts.")


def test_top_note_includes_related_later_note(store):
    store.note("My commute is a red bicycle ride to Alfama.", source="sam", observed_at="2023")
    store.note("Sold the red bicycle; now a tram to Alfama.", source="sam", observed_at="2024")
    store.note("Lunch was late.", source="sam", observed_at="2025")
    assert [belief.observed_at.year for belief in store.context("commute?").beliefs] == [2024, 2023]
