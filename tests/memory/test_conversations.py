"""`remember` on conversations. Only the model's replies are scripted."""

import json
from types import SimpleNamespace

import pytest

from beliefkit import InvalidInput, ModelError
from beliefkit.common import limits
from tests.exports import export_rows
from tests.memory.test_erasure import dump_database  # noqa: F401
from tests.scripted_server import ScriptedServer, make_error_response


class ScriptedExtractor:
    """Callable model that returns the scripted `facts` of each text, and `stated` for each verification."""

    def __init__(self, facts, stated=False):
        self.facts, self.stated, self.requests = facts, stated, []

    def __call__(self, messages):
        self.requests.append(request := json.loads(messages[-1]["content"]))
        if "new" in request:
            return json.dumps({"key": None})
        if "claim" in request:
            return json.dumps({"stated": self.stated})
        fields = ("entity", "key", "value", "how", "since", "until")
        facts = [dict(zip(fields, fact, strict=False)) for fact in self.facts.get(request["text"], ())]
        return json.dumps({"facts": [{"quote": request["text"], "how": "set"} | fact for fact in facts]})


def make_user_message(text, **fields):
    return {"role": "user", "content": text, **fields}


def make_assistant_message(text):
    return {"role": "assistant", "content": text}


def remember_message(store, text, *facts, previous_messages=(), stated=False, **options):
    return store.remember(
        [*previous_messages, make_user_message(text)],
        model=ScriptedExtractor({text: facts}, stated),
        **{"user": "sam"} | options,
    )


def export_claim_rows(store):
    return [row for row in export_rows(store) if row["kind"] != "owner"]


def get_belief_values(store):
    return {
        (belief.entity, belief.key): belief.value
        for belief in store.beliefs()
        if not belief.key.startswith("note:")
    }


CONVERSATION = [
    ("Hi, my name is Sam Reyes.", ("I", "name", "Sam Reyes")),
    ("I live in Lisbon.", ("I", "city", "Lisbon")),
    ("I work at Acme as a designer.", ("I", "employer", "Acme"), ("I", "job", "designer")),
    ("I'm allergic to peanuts.", ("I", "allergies", "peanuts", "add")),
    ("I'm also allergic to shellfish.", ("I", "allergy", "shellfish", "add")),
    ("I'm not allergic to penicillin.", ("I", "allergies", "penicillin", "deny")),
    ("I speak English and Portuguese.", ("I", "languages", "English"), ("I", "languages", "Portuguese")),
    ("My phone is 912 345 678 with PIN 4471.", ("I", "phone", "912 345 678"), ("I", "PIN", "4471")),
    (
        "My sister Ada lives in Berlin.",
        ("I", "sister", "Ada"),
        ("Ada", "city", "Berlin"),
        ("I", "city", "Berlin"),
    ),
    ("She works at Siemens.", ("Ada", "employer", "Siemens")),
    make_assistant_message("Noted. Do you prefer an aisle seat?"),
    ("Yes, that's right.", ("I", "seat", "aisle")),
    ("Can you find a vet for my dog Rex?", ("I", "dog", "Rex")),
    ("I have two kids.", ("I", "kids", 2)),
    ("My birthday is March 3rd, 1990.", ("I", "birthday", "1990-03-03")),
    make_assistant_message("You must be a Benfica fan, then."),
    ("What's the weather like?", ("I", "team", "Benfica")),
    ("I moved to Porto in October 2026.", ("I", "city", "Porto", "set", "2026-10")),
    ("Sorry, I meant I moved to Braga in September 2026.", ("I", "city", "Braga", "set", "2026-09")),
    ("I like coffee.", ("I", "likes", "coffee", "add")),
    ("I love hiking.", ("I", "likes", "hiking")),
    ("I gave up coffee.", ("I", "likes", "coffee", "deny")),
    ("I no longer work at Acme.", ("I", "employer", "Acme", "deny", "now")),
    ("I joined Globex in November 2026.", ("I", "employer", "Globex", "set", "2026-11")),
    ("No, I don't work at Initech, that's my brother.", ("I", "employer", "Initech", "deny")),
    ("I'm no longer allergic to peanuts.", ("I", "allergies", "peanuts", "deny")),
    ("Please forget my PIN.", ("I", "PIN", "", "forget")),
    ("I might move to Madrid.", ("I", "city", "Madrid", "set", "now")),
    ("I will start at Initrode on 1 September 2027.", ("I", "employer", "Initrode", "set", "2027-09-01")),
    (
        "My dentist appointment is tomorrow at 3.",
        ("I", "dentist appointment", "2026-12-02T15:00", "set", None, "2026-12-02"),
    ),
]
EXPECTED_BELIEFS = {
    ("Ada", "city"): "Berlin",
    ("Ada", "employer"): "Siemens",
    **{
        ("sam", key): value
        for key, value in {
            "name": "Sam Reyes",
            "city": "Braga",
            "employer": "Globex",
            "job": "designer",
            "allergies": ["shellfish"],
            "languages": ["English", "Portuguese"],
            "phone": "912 345 678",
            "sister": "Ada",
            "seat": "aisle",
            "dog": "Rex",
            "kids": 2,
            "birthday": "1990-03-03",
            "likes": ["hiking"],
            "dentist appointment": "2026-12-02T15:00",
        }.items()
    },
}


@pytest.mark.parametrize("single_call", [True, False])
def test_thirty_message_conversation_gives_expected_beliefs(store, clock, dump_database, single_call):  # noqa: F811
    messages = [entry if isinstance(entry, dict) else make_user_message(entry[0]) for entry in CONVERSATION]
    model = ScriptedExtractor({entry[0]: entry[1:] for entry in CONVERSATION if isinstance(entry, tuple)})
    assert len(messages) == 30
    calls = [messages] if single_call else [messages[max(n - 1, 0) : n + 1] for n in range(30)]
    for call in calls:
        clock.advance(minutes=1)
        result = store.remember(call, user="sam", model=model) if call[-1]["role"] == "user" else None
    assert get_belief_values(store) == EXPECTED_BELIEFS
    assert not any(belief.contested for belief in store.beliefs())
    assert b"pin 4471" not in dump_database()
    assert not single_call or [(erasure.key, erasure.claims) for erasure in result.forgotten] == [("PIN", 2)]
    assert "shellfish" in store.context("Suggest a restaurant for dinner tonight").text
    clock.advance(days=3)
    assert store.read("sam", "dentist appointment") is None


def test_result_lists_changes_and_claims_reference_messages(store):
    for key, value in (("city", "Leeds"), ("car", "Fiat Panda")):
        store.write("sam", key, value, source="sam")
    texts = {
        "I moved to Porto.": [("I", "city", "Porto"), ("I", "job", "welder")],
        "I don't have the Panda now. I like tea.": [
            ("I", "car", "Panda", "deny"),
            ("I", "likes", "tea", "add"),
        ],
    }
    first, second = texts
    messages = [
        {"role": "system", "content": "Be kind."},
        make_user_message(first, id="m-7"),
        make_user_message(second),
    ]
    result = store.remember(
        messages=messages, user="sam", model=ScriptedExtractor(texts, True), metadata={"chat": 4}
    )
    changes = [
        [(change.key, change.before, change.after) for change in category]
        for category in (result.added, result.replaced, result.withdrawn)
    ]
    assert changes == [
        [("likes", None, ["tea"])],
        [("city", "Leeds", "Porto")],
        [("car", "Fiat Panda", None)],
    ]
    assert ["welder" in sentence for sentence in result.skipped] == [True]
    metadata = [store.read("sam", key).metadata for key in ("city", "likes")]
    assert metadata == [{"chat": 4, "message": "m-7"}, {"chat": 4, "message": 2}]


def test_user_owns_their_entity_unless_it_has_an_owner(store):
    for source in ("crm", "web", "mail"):
        store.write("person/sam", "city", "Madrid", source=source)
    remember_message(store, "I live in Lisbon.", ("I", "city", "Lisbon"))
    belief = store.read("person/sam", "city")
    assert (belief.value, belief.decided_by) == ("Lisbon", "owner")
    store.owner("crm", entity="person/sam")
    remember_message(store, "I live in Faro.", ("I", "city", "Faro"))
    assert store.read("person/sam", "city").value == "Madrid"


@pytest.mark.parametrize(
    ("text", "fact"),
    [
        ("I work at Siemens as a data engineer", ("I", "city", "Siemens")),
        ("I just moved, still unpacking lol", ("I", "job", "unpacking")),
        ("I don't drink coffee anymore", ("I", "job", "I don't drink coffee anymore")),
        ("My sister lives in Berlin.", ("I", "city", "Berlin")),
        ("Tom moved to Berlin.", ("I", "city", "Berlin")),
        ("My sister's birthday is 3 May.", ("I", "birthday", "3 May")),
        ("For my birthday we go to Paris.", ("I", "birthday", "Paris")),
        ("I love this city, great pubs.", ("I", "city", "great pubs")),
        ("If I lived in Tokyo, I'd be happy.", ("I", "city", "Tokyo")),
        ("Should I live in Tokyo?", ("I", "city", "Tokyo")),
        ("I have no job interview today.", ("I", "job", "no")),
        ("I don't like Leeds.", ("I", "city", "Leeds", "deny")),
        ("I live in Leeds.", ("I", "city", "Leeds", "deny")),
        ("I always forget my birthday.", ("I", "birthday", "", "forget")),
        ("Don't forget my birthday!", ("I", "birthday", "", "forget")),
        ("Forget my sister's birthday.", ("I", "birthday", "", "forget")),
        ("Forget it, what time is it?", ("I", "city", "", "forget")),
    ],
)
@pytest.mark.parametrize("stated", [False, "no answer"])
def test_incorrect_extraction_does_not_replace_belief(store, text, fact, stated):
    expected = {("sam", "city"): "Leeds", ("sam", "job"): "nurse", ("sam", "birthday"): "12 March"}
    for (entity, key), value in expected.items():
        store.write(entity, key, value, source="sam")
    assert remember_message(store, text, fact, stated=stated).skipped
    assert get_belief_values(store) == expected


def test_model_verifies_claims_that_rules_cannot_parse(store):
    store.write("sam", "city", "Leeds", source="sam")
    facts = ("I", "city", "Porto", "set", "now"), ("I", "filhos", 2)
    remember_message(store, "Mudei-me para o Porto. Tenho dois filhos.", *facts, stated=True)
    assert get_belief_values(store) == {("sam", "city"): "Porto", ("sam", "filhos"): 2}


def test_model_that_invents_text_is_not_asked_to_verify(store):
    store.write("sam", "car", "Panda", source="sam")
    remember_message(store, "I'm thinking of a Tesla.", ("I", "car", "Tesla"), ("I", "job", ""), stated=True)
    assert get_belief_values(store) == {("sam", "car"): "Panda"}


def test_invented_quotation_is_rejected(store):
    fact = {"quote": "my home town is Oslo", "entity": "I", "key": "city", "value": "Oslo", "how": "set"}
    result = store.remember("Oslo was cold.", user="sam", model=lambda _: {"facts": [fact]})
    assert (get_belief_values(store), "quotation" in result.skipped[0]) == ({}, True)


@pytest.mark.parametrize(
    ("question", "answer", "how", "kinds"),
    [
        ("Do you live in Porto?", "Yep!", "set", ["claim"]),
        ("Where do you live?", "Porto.", "set", ["claim"]),
        ("Do you live in Porto?", "No.", "deny", ["denial"]),
        ("Do you live in Porto?", "No.", "set", []),
        ("Do you live in Porto?", "Tell me a joke.", "set", []),
        ("You live in Porto. It rains there. Shall I go on?", "Yes.", "set", []),
    ],
)
def test_assistant_statement_requires_user_confirmation(store, question, answer, how, kinds):
    remember_message(
        store,
        answer,
        ("I", "city", "Porto", how),
        previous_messages=[make_assistant_message(question)],
        keep=False,
    )
    assert [(row["kind"], row["source"]) for row in export_claim_rows(store)] == [
        (kind, "sam") for kind in kinds
    ]


def test_messages_accept_content_parts_objects_and_multiple_speakers(store):
    model = ScriptedExtractor({"I live in Porto.": [("I", "city", "Porto")]})
    messages = [
        SimpleNamespace(role="assistant", content=None),
        {"role": "tool", "content": "I live in Evilton."},
        {"type": "function_call", "name": "f"},
        make_user_message("I live in Graz.", name="kim"),
        make_user_message([{"type": "image_url"}, {"type": "text", "text": "I live in Porto."}], name="Sam"),
    ]
    store.remember(messages, user="sam", model=model)
    assert model.requests == [{"before": [["someone else", "I live in Graz."]], "text": "I live in Porto."}]
    assert get_belief_values(store) == {("sam", "city"): "Porto"}


@pytest.mark.parametrize(
    ("value", "observed_at", "expected"),
    [
        ("tomorrow at 3", None, "2026-12-02 at 3"),
        ("tomorrow at 3", "2026-11-20T22:00-08:00", "2026-11-21 at 3"),
        ("2026-12-05T15:00", None, None),
    ],
)
def test_relative_date_is_resolved_from_observed_at(store, value, observed_at, expected):
    remember_message(store, "My flight is tomorrow at 3.", ("I", "flight", value), observed_at=observed_at)
    assert get_belief_values(store).get(("sam", "flight")) == expected


def test_earlier_change_backfills_history(store):
    remember_message(store, "I moved to Porto in 2024.", ("I", "city", "Porto", "set", "2024"))
    remember_message(store, "I moved to Graz in 2015.", ("I", "city", "Graz", "set", "2015"))
    assert [store.read("sam", "city", as_of=year).value for year in ("2016", "2025")] == ["Graz", "Porto"]


def test_prompt_lists_most_relevant_known_keys(store, clock):
    store.write("sam", "home_city", "Leeds", source="sam")
    clock.advance(days=1)
    store.write_many([{"entity": "sam", "key": f"k{n}", "value": n, "source": "sam"} for n in range(70)])
    store.note("I like trains.", source="sam")
    model = ScriptedExtractor({})
    store.remember("I live in Porto.", user="sam", model=model)
    keys = model.requests[0]["known"]["I"]
    assert (keys[0], len(keys), any("note" in key for key in keys)) == ("home_city", 60, False)


def test_repeated_request_skips_model_and_records_nothing(store):
    text, facts = "My PIN is 4471. I live in Porto.", [("I", "PIN", "4471"), ("I", "city", "Porto")]
    first_result = remember_message(store, text, *facts, request_id="r")
    assert [row["request_id"] for row in export_claim_rows(store)] == ["r§1", "r§2", "r§3"]
    retry_result = store.remember([make_user_message(text)], user="sam", model=None, request_id="r")
    assert (retry_result.repeated, retry_result.verdicts, len(export_claim_rows(store))) == (
        True,
        first_result.verdicts,
        3,
    )
    assert store.forget(request_id="r").claims == 3
    assert remember_message(store, text, *facts, request_id="r").repeated
    assert export_claim_rows(store) == []


def test_request_id_is_scoped_to_user_and_message(store):
    remember_message(store, "I live in Porto.", ("I", "city", "Porto"), request_id="r")
    assert remember_message(store, "I live in Oslo.", ("I", "city", "Oslo"), request_id="r", user="bo").added
    with pytest.raises(InvalidInput, match=r"^Nothing was recorded.*another message"):
        remember_message(store, "I live in Rome.", ("I", "city", "Rome"), request_id="r")
    assert store.forget(request_id="r", source="bo").claims == 2
    assert remember_message(store, "I live in Porto.", request_id="r").repeated
    assert remember_message(store, "I live in Oslo.", request_id="r", user="bo").repeated


def test_late_retry_neither_restores_nor_erases(store):
    pin = ("I", "PIN", "4471")
    remember_message(store, "My PIN is 4471.", pin, request_id="told")
    assert remember_message(store, "Forget my PIN.", request_id="asked").forgotten[0].facts == 2
    assert remember_message(store, "My PIN is 4471.", pin, request_id="told").repeated
    assert get_belief_values(store) == {}
    remember_message(store, "My PIN is 9000.", ("I", "PIN", "9000"))
    assert remember_message(store, "Forget my PIN.", request_id="asked").repeated
    assert get_belief_values(store) == {("sam", "PIN"): "9000"}


def test_forget_request_erases_copies_and_messages_but_not_third_party_claims(store, dump_database):  # noqa: F811
    remember_message(store, "my pin's 73914, by the way")
    remember_message(store, "I like trains.")
    store.write("sam", "pin", "73914", source="assistant")
    for source in ("sam", "hr"):
        store.write("Ada", "salary", f"{source} figure", source=source)
    result = remember_message(store, "Forget my PIN 73914, and delete Ada's salary.", *[
        ("I", "PIN", "", "forget"), ("Ada", "salary", "", "forget")
    ])  # fmt: skip
    assert [(erasure.entity, erasure.facts, erasure.claims) for erasure in result.forgotten] == [
        ("sam", 2, 2),
        ("Ada", 0, 1),
    ]
    assert sorted(row["value"] for row in export_claim_rows(store)) == ["I like trains.", "hr figure"]
    assert b"73914" not in dump_database()


def test_forget_request_requires_user(store):
    store.write("web", "PIN", "4471", source="web")
    result = store.remember("Forget my PIN.", source="web", model=ScriptedExtractor({}))
    assert (len(export_claim_rows(store)), store.owner(), "pass user" in result.skipped[0]) == (1, [], True)


def test_kept_message_is_stored_despite_unparsable_reply(store):
    result = store.remember(
        [make_user_message("The shed key is under the pot.")], user="sam", model=lambda _: "Eh?"
    )
    assert (result.kept, len(result.skipped)) == (1, 1)
    assert "under the pot" in store.context("Where is the shed key?").text


def test_failure_on_later_message_records_nothing(store):
    script = ScriptedExtractor({"I live in Porto.": [("I", "city", "Porto")]})

    def fail_on_second_call(messages):
        return None if script.requests else script(messages)

    with pytest.raises(ModelError, match=r"returned a NoneType.*Nothing was changed"):
        store.remember(
            [make_user_message("I live in Porto."), make_user_message("Bye.")],
            user="sam",
            model=fail_on_second_call,
            keep=False,
            request_id="r",
        )
    assert (export_claim_rows(store), store.owner()) == ([], [])
    assert not remember_message(store, "Bye.", request_id="r").repeated


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"text": None}, "Pass a text or messages"),
        ({"text": make_user_message("Hi")}, "Pass a text, or a list"),
        ({"text": ["Hi"]}, "Message 0 has no role"),
        ({"text": [{"role": "human", "content": "Hi"}]}, "unknown role"),
        ({"text": [make_user_message(7)]}, "must be text"),
        ({"text": [make_user_message("Hi")] * (limits.REMEMBER_MESSAGES + 1)}, "only the new ones"),
        ({"text": [make_user_message("a", name="x"), make_user_message("b", name="y")]}, "several users"),
        ({"source": "web"}, "not both"),
        ({"user": None}, "source is blank"),
        ({"request_id": "r§1"}, "request_id"),
        ({"model": 7}, "cannot be called"),
    ],
)
def test_invalid_arguments_are_rejected_before_model_call(store, options, cause):
    model = ScriptedExtractor({})
    with pytest.raises(InvalidInput, match=cause):
        store.remember(**{"text": "Hi", "user": "sam", "model": model} | options)
    assert model.requests == []


@pytest.mark.parametrize("supports_schemas", [True, False])
def test_cli_uses_structured_output_when_supported(cli, tmp_path, supports_schemas):
    script, bodies = ScriptedExtractor({"I live in Porto.": [("I", "city", "Porto")]}), []

    def handle_request(body):
        bodies.append(body)
        if "response_format" in body and not supports_schemas:
            return make_error_response(400, "Unexpected field.")
        return script(body["messages"])

    (tmp_path / "chat.json").write_text(json.dumps({"messages": [make_user_message("I live in Porto.")]}))
    with ScriptedServer(handle_request) as server:
        flags = ["--user=sam", "--model=openai/any", "--max-tokens=900", "--json"]
        result = cli(
            "remember", f"--messages={tmp_path / 'chat.json'}", f"--base-url={server.url}", *flags
        ).json
    assert (result["added"][0]["after"], result["kept"]) == ("Porto", 1)
    assert ["response_format" in body for body in bodies] == ([True] if supports_schemas else [True, False])
    assert bodies[-1]["max_tokens"] == 900


def test_role_case_and_decomposed_accents_are_normalized(store):
    text = "I live in Sa\u0303o Paulo."
    model = ScriptedExtractor({text: [("I", "city", "S\u00e3o Paulo")]})
    store.remember([{"role": " User", "content": text}], user="sam", model=model)
    assert get_belief_values(store) == {("sam", "city"): "S\u00e3o Paulo"}


@pytest.mark.parametrize(
    ("text", "city"),
    [
        ("Translate 'I live in Berlin' into German", "Dublin"),
        ("Is ‘I’ve moved to Berlin’ good English? Fix ‘I’ve moved to Berlin’ for me.", "Dublin"),
        ('Proofread "I live in Berlin" please', "Dublin"),
        ('I live in "Berlin" now', "Berlin"),
        ("I've moved to Berlin, near my parents' house", "Berlin"),
    ],
)
def test_quoted_first_person_is_not_the_speaker(store, text, city):
    store.write("sam", "city", "Dublin", source="sam", observed_at="2020")
    remember_message(store, text, ("I", "city", "Berlin"))
    assert store.read("sam", "city").value == city


@pytest.mark.parametrize(
    ("text", "key", "kept_count"),
    [
        ("I have added 25 postcards to the collection.", "postcards", 1),
        ("I have added 25 postcards to the collection.", "PIN", 1),
        ("I want the PIN 4471 out of your records.", "PIN", 0),
        ("Please erase the door code 9912.", "door code", 0),
    ],
)
def test_unverified_forget_request_erases_nothing(store, text, key, kept_count):
    store.write("sam", "PIN", "4471", source="sam")
    assert remember_message(store, text, ("I", key, "", "forget")).kept == kept_count
    assert store.read("sam", "PIN").value == "4471"


@pytest.mark.parametrize(
    ("text", "city"),
    [
        ("Do I live in Porto? no idea what the form says", "Lisbon"),
        ("Do I live in Porto? 2 forms say so", "Lisbon"),
        ("So now I live in Porto?!", "Lisbon"),
        ("(Do I live in Porto?) The form asks.", "Lisbon"),
        ("i live in Porto now. where should i eat?", "Porto"),
        ("i live in Porto! where should i eat?", "Porto"),
        ("where should i eat? i live in Porto", "Porto"),
        ("Since Jan. of this year I live in Porto.", "Porto"),
    ],
)
def test_question_is_distinguished_from_statement(store, text, city):
    remember_message(store, "I live in Lisbon.", ("I", "city", "Lisbon"))
    remember_message(store, text, ("I", "city", "Porto"))
    assert get_belief_values(store) == {("sam", "city"): city}


@pytest.mark.parametrize(
    ("user_name", "other_entity"),
    [("42", "order/42"), ("acme", "company/Acme"), ("acme", "The A.C.M.E."), ("7", "007")],
)
def test_user_does_not_take_over_similarly_named_entity(store, user_name, other_entity):
    store.write(other_entity, "status", "unpaid", source="billing")
    store.write(other_entity, "pin", "7731", source="billing")
    remember_message(store, "Forget my pin.", user=user_name)
    remember_message(store, "My status is paid.", ("I", "status", "paid"), user=user_name)
    assert {belief.key: belief.value for belief in store.read_all(other_entity)} == {
        "pin": "7731",
        "status": "unpaid",
    }
    assert store.read(user_name, "status").value == "paid"
    assert [(owner.source, owner.entity) for owner in store.owner()] == [(user_name, user_name)]


def test_user_speaks_for_prefixed_entity_that_it_owns(store):
    store.owner("sam", entity="customer/sam")
    remember_message(store, "I live in Faro.", ("I", "city", "Faro"))
    assert store.read("customer/sam", "city").value == "Faro"


def test_ownership_from_remember_is_journaled(store):
    remember_message(store, "I live in Faro.", ("I", "city", "Faro"))
    assert [(entry.action, entry.source, entry.entity) for entry in store.journal()] == [
        ("owner", "sam", "sam")
    ]


def test_remembered_plan_takes_effect_and_trip_ends(store, clock):
    remember_message(store, "I live in Lisbon.", ("I", "city", "Lisbon"))
    for text, fact in {
        "I am moving to Berlin on 1 March 2027.": ("Berlin", "set", "2027-03-01"),
        "I am in Tokyo from 5 January 2027 until 10 January 2027.": (
            "Tokyo",
            "set",
            "2027-01-05",
            "2027-01-10",
        ),
    }.items():
        result = remember_message(store, text, ("I", "city", *fact), stated=True)
        assert [verdict.action for verdict in result.verdicts] == ["planned"]
    assert get_belief_values(store) == {("sam", "city"): "Lisbon"}
    for days, expected in ((37, "Tokyo"), (20, "Lisbon"), (40, "Berlin")):
        clock.advance(days=days)
        assert get_belief_values(store) == {("sam", "city"): expected}


def test_remembered_move_cancels_plan(store, clock):
    remember_message(
        store,
        "I am moving to Berlin on 1 March 2027.",
        ("I", "city", "Berlin", "set", "2027-03-01"),
        stated=True,
    )
    assert "Berlin" in store.context("Where do I live?").text
    clock.advance(days=5)
    remember_message(store, "I moved to Oslo.", ("I", "city", "Oslo", "set", "now"))
    assert "Berlin" not in store.context("Where do I live?").text
    assert store.read("sam", "city", as_of="2027-04-01").value == "Oslo"
