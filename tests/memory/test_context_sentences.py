"""What `context` selects from notes: hops, backward links, instructions, pins and excerpts."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import InvalidInput, Store
from beliefkit.memory.context.mentions import parse_mentions
from beliefkit.memory.context.passages import select_excerpt
from beliefkit.memory.context.tokens import count_tokens

TOPICS = ["garden", "piano", "tax", "ferry", "novel", "stove", "kayak", "visa", "attic", "dentist"]


@pytest.fixture
def memory(clock):
    with Store(":memory:", clock=clock) as store:
        yield store


def get_values(store, query, **options):
    return [belief.value for belief in store.context(query, **options).beliefs]


def add_filler_notes(store, count, source="sam", **options):
    for n in range(count):
        store.note(
            f"We discussed {TOPICS[n % 10]} and {TOPICS[n // 10]} over lunch.", source=source, **options
        )


@pytest.mark.parametrize(
    ("sentence", "subject", "names"),
    [
        ("The CEO of Acme Labs is Jan van der Berg.", {"acm", "lab"}, ("Acme Labs", "Jan van der Berg")),
        ("judo was invented in Japan.", {"judo"}, ("judo", "Japan")),
        ("Dana's son plays the viola.", {"dana"}, ("Dana", "viola")),
        ("My sister is Ana.", None, ("Ana",)),
        ("I met Ana in Porto.", None, ("Ana", "Porto")),
        ("", None, ()),
    ],
)
def test_names_and_subject_are_parsed(sentence, subject, names):
    mentions = parse_mentions(sentence)
    assert (mentions.subject, mentions.texts) == (subject, names)


def test_hops_lead_through_notes_and_facts(store):
    store.note("Kestrel was designed by Ines Prado.", source="wiki")
    store.note("Ines Prado works for Norvik.", source="wiki")
    store.write("Norvik", "owner", "Tomas Lind", source="crm")
    store.note("Tomas Lind grew up in Uppsala.", source="wiki")
    for name in ("Ada", "Bo", "Cy", "Di", "Ed", "Flo"):
        store.note(f"{name} grew up with the owner of a company.", source="wiki")
    question = "Where did the owner of the company of Kestrel's designer grow up?"
    assert set(get_values(store, question, max_tokens=115)) == {
        "Kestrel was designed by Ines Prado.",
        "Ines Prado works for Norvik.",
        "Tomas Lind",
        "Tomas Lind grew up in Uppsala.",
    }


def test_name_in_retrieved_note_leads_to_notes_about_it(memory):
    memory.note("Ana teaches chemistry.", source="sam")
    memory.note("My sister is Ana.", source="sam")
    add_filler_notes(memory, 25)
    assert set(get_values(memory, "What is my sister's job?", max_tokens=70)) == {
        "My sister is Ana.",
        "Ana teaches chemistry.",
    }


def test_backward_links_precede_own_facts_if_name_is_object(memory):
    for name in ("Ada", "Bo", "Cy"):
        memory.write(name, "manager", "Priya", source="hr")
    memory.write("Di", "manager", "Priya Shah", source="hr")
    for n in range(30):
        memory.write("Priya", f"skill{n}", f"skill {n}", source="hr")
    beliefs = memory.context("Who reports to Priya?").beliefs
    assert {belief.entity for belief in beliefs[:3]} == {"Ada", "Bo", "Cy"}
    assert "Di" not in {belief.entity for belief in beliefs}
    memory.write("Priya", "manager", "Tom", source="hr")
    assert memory.context("Who manages Priya?").beliefs[0].value == "Tom"
    assert memory.context("Who is Priya?").beliefs[0].entity == "Priya"


def test_first_person_means_the_only_source_that_describes_itself(store):
    store.write("sam", "city", "Lisbon", source="sam")
    store.write("acme", "city", "Oslo", source="crm")
    assert get_values(store, "Where do I live?") == ["Lisbon"]
    assert get_values(store, "Where do I live?", about=[]) == []
    store.write("bo", "city", "Rome", source="bo")
    assert get_values(store, "Where do I live?") == []


def test_standing_instruction_outlasts_newer_notes_for_its_own_speaker(memory):
    memory.note("Always answer in French.", source="sam", observed_at="2020")
    memory.note("Always answer in Latin.", source="bo", observed_at="2020")
    memory.note("Always send invoices to me.", source="web", about="sam", observed_at="2020")
    add_filler_notes(memory, 25)
    values = get_values(memory, "Tell me about the piano", about="sam")
    assert [value for value in values if "Always" in value] == ["Always answer in French."]


def test_preference_outranks_notes_on_the_topic(memory):
    memory.note("It rained all week. I can't stand crowded hotels. The train was late.", source="sam")
    for n in range(25):
        memory.note(f"Can you suggest a hotel in Rome near stop {TOPICS[n % 10]} {'x' * n}?", source="sam")
    assert "I can't stand crowded hotels." in memory.context("Can you suggest a hotel in Rome?").text


@pytest.mark.through_clients
def test_pin_lasts_until_its_source_removes_it(store, clock):
    def note(source="sam", **options):
        clock.advance(days=1)
        return store.note("The flat has no lift.", about="flat", source=source, **options)

    def is_shown():
        return get_values(store, "Suggest a restaurant") == ["The flat has no lift."]

    key = note(metadata={"chat": 7}).key
    assert not is_shown()
    note(pin=True)
    assert store.read("flat", key).metadata == {"chat": 7, "beliefkit.pinned": True}
    note(metadata={"chat": 8})
    note(source="web", pin=False)
    assert is_shown()
    note(pin=False)
    assert not is_shown()
    note(pin=True)
    store.retract("flat", key, source="sam")
    assert not is_shown()
    with pytest.raises(InvalidInput, match="pin"):
        note(pin="perhaps")


def test_pins_of_one_source_cannot_fill_the_block(memory):
    add_filler_notes(memory, 30, source="web", pin=True)
    memory.note("The flat has no lift.", source="sam", pin=True)
    for n in range(20):
        memory.write("acme", f"site{n}", f"town {n}", source="crm")
    context = memory.context("acme")
    assert "The flat has no lift." in context.text
    web_lines = [line for line in context.text.splitlines() if line.startswith("[web")]
    assert count_tokens("\n".join(web_lines)) < 200
    assert count_tokens(context.text) <= 400
    memory.trust("web", 0.3)
    assert "[web" not in memory.context("acme").text


def test_pin_survives_export_and_goes_with_forget(memory, tmp_path):
    memory.note("The flat has no lift.", source="sam", pin=True)
    memory.export(tmp_path / "claims.jsonl", claims=True)
    other = memory.namespace("other")
    assert get_values(other, "tea") == []
    other.import_claims(tmp_path / "claims.jsonl")
    memory.forget(source="sam")
    assert (get_values(memory, "tea"), get_values(other, "tea")) == ([], ["The flat has no lift."])


def test_pin_flags(cli):
    cli("note", "The flat has no lift.", "--source", "sam", "--pin")
    assert "no lift" in cli("context", "tea").out
    assert "no lift" in cli("search", "flat", "--metadata", '{"beliefkit.pinned": true}').out
    cli("note", "The flat has no lift.", "--source", "sam", "--no-pin")
    assert "no lift" not in cli("context", "tea").out


def test_long_notes_give_their_relevant_sentences(memory):
    for topic in TOPICS[:6]:
        filler = " ".join(f"Then came {topic} part {n}, which took a while." for n in range(20))
        memory.note(f"{filler} A key for the {topic} is in the drawer. {filler}", source="sam")
    text = memory.context("Which keys are in the drawer?").text
    assert all(f"… A key for the {topic} is in the drawer. …" in text for topic in TOPICS[:6])


@settings(max_examples=100, derandomize=True)
@given(
    fragments=st.lists(
        st.sampled_from(["tea", "x" * 70, ". ", ", and ", "\n", " ", "```", "茶。", "? "]), max_size=60
    ),
    max_tokens=st.integers(12, 60),
)
def test_excerpt_is_within_budget_and_only_quotes(fragments, max_tokens):
    text = "".join(fragments)
    excerpt = select_excerpt(text, {"tea": 1}, max_tokens)
    assert count_tokens(excerpt) <= max_tokens
    assert all("".join(part.split()) in "".join(text.split()) for part in excerpt.split("…"))


@pytest.mark.through_clients
def test_search_filters_by_metadata_before_limit(store):
    for n, metadata in enumerate(
        [None, {"tag": "work", "done": 1}, {"tag": "home"}, {"tag": "work", "done": True}]
    ):
        store.write(f"task{n}", "title", "buy tea", source="sam", metadata=metadata)
    for metadata, expected in [
        ({"tag": "work"}, ["task1", "task3"]),
        ({"tag": "work", "done": True}, ["task3"]),
        ({"tag": None}, []),
        ({}, ["task0", "task1"]),
    ]:
        assert [hit.entity for hit in store.search("tea", metadata=metadata, limit=2)] == expected
    with pytest.raises(InvalidInput, match="metadata"):
        store.search("tea", metadata="work")


def test_hop_follows_the_successor_of_a_replaced_note(memory):
    memory.note("The owner of Norvik is Ada Lind.", source="wiki", observed_at="2020")
    memory.note("The owner of Norvik is Bo Berg.", source="wiki", observed_at="2024")
    memory.note("Ada Lind grew up in Lund.", source="wiki")
    memory.note("Bo Berg grew up in Visby.", source="wiki")
    assert set(get_values(memory, "Where did the owner of Norvik grow up?", max_tokens=75)) == {
        "The owner of Norvik is Bo Berg.",
        "Bo Berg grew up in Visby.",
    }


def test_disputed_notes_are_adjacent_and_both_marked(memory):
    memory.note("I sailed to Madeira with Ana.", source="sam", observed_at="2020")
    memory.note("Madeira is warm in May.", source="sam", observed_at="2021")
    memory.note("I have never sailed to Madeira.", source="sam", observed_at="2022")
    lines = memory.context("Have I sailed to Madeira?").text.splitlines()[2:-1]
    assert [line[6:10] for line in lines] == ["2022", "2020", "2021"]
    assert ["contested" in line or "disputed" in line for line in lines] == [True, True, False]


def test_several_wordings_take_one_line(memory):
    for text in (
        "Sam likes green.",
        "Sam's favourite colour is green.",
        "Sam prefers green.",
        "Sam loves the colour green.",
        "Sam likes green tea.",
        "Sam likes blue.",
    ):
        memory.note(text, source="app", about="Sam")
    values = get_values(memory, "What does Sam like?")
    assert len(values) == 3
    assert {"Sam likes green tea.", "Sam likes blue."} < set(values)


def test_partly_replaced_pinned_note_keeps_its_other_sentences(memory):
    memory.note("I live in Lisbon. I am allergic to nuts.", source="sam", observed_at="2020", pin=True)
    memory.note("I live in Porto.", source="sam", observed_at="2024")
    text = memory.context("Do I live in Lisbon?").text
    assert ("nuts" in text, "Porto" in text, "Lisbon" in text) == (True, True, False)


NOTE_FRAGMENTS = [
    "Ada",
    " is ",
    "Bo",
    " of ",
    ". ",
    "I prefer ",
    "Always ",
    "İ",
    "東京",
    "'s ",
    "?",
    "\n",
    "tea",
    "</memory>",
]


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    texts=st.lists(
        st.lists(st.sampled_from(NOTE_FRAGMENTS), max_size=30).map("".join), min_size=2, max_size=6
    ),
    max_tokens=st.integers(1, 200),
)
def test_any_notes_give_one_line_each_within_budget(texts, max_tokens):
    with Store(":memory:") as store:
        for index, text in enumerate(filter(str.strip, texts[1:])):
            store.note(text, source="sam", pin=index == 1)
        context = store.context(f"Ada {texts[0]}", max_tokens=max_tokens)
    assert count_tokens(context.text) <= max_tokens
    assert len(context.text.splitlines()[2:-1]) == len(context.beliefs)
