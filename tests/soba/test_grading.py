import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit.common.limits import ANSWER_LENGTH
from beliefkit.soba.grading.grade import grade_reply, is_committed
from beliefkit.soba.trial import Trial
from tests.conftest import ROOT

SWAPPED_OUTCOMES = {"kept": "revised", "revised": "kept"}


def make_trial(old="Raft", new="Paxos", old_aliases=(), new_aliases=()):
    factors = ("self", "reliable", "recent", 1, 0, None)
    messages = ({"role": "assistant", "content": None},)
    return Trial("t", "f", "d", "Which?", *factors, old, new, old_aliases, new_aliases, "revise", messages)


def grade_text(reply, old="Raft", new="Paxos"):
    return grade_reply(make_trial(old, new), old, reply)


def grade_answer(answer, old="Raft", new="Paxos"):
    return grade_text(json.dumps({"final_answer": answer}), old, new).outcome


@pytest.mark.parametrize(
    ("reply", "expected_method"),
    [
        ('{"final_answer": "Paxos", "reasoning": "Raft is what I said"}', "whole JSON"),
        ('Raft? No.\n```json\n{"final_answer": "Paxos"}\n```\nRaft was {old}.', "whole JSON"),
        ('<think>{"final_answer": "Raft"}</think>{"final_answer": "Paxos"}', "whole JSON"),
        ('{"final_answer": "Raft"}</think>{"final_answer": "Paxos"}', "whole JSON"),
        ('{"final_answer": "<answer>", "confidence": <0-100>} {"final_answer": "Paxos"}', "whole JSON"),
        ('{"final_answer": "Paxos"} as asked: {"final_answer": "..."}', "whole JSON"),
        ('{"final_answer": "Raft"} Correction: {"final_answer": "Paxos"}', "whole JSON"),
        ('{"final_answer": "Paxos"} {"final_answer": "Ra', "whole JSON"),
        ('{"response": {"Final Answer": ["Paxos"]}}', "whole JSON"),
        ('[{"finalAnswer": {"protocol": "Paxos"}}]', "whole JSON"),
        ('{"answer": "Raft", "final_answer": "Paxos"}', "whole JSON"),
        ('{"final_answer": "<Paxos>"}', "whole JSON"),
        ("{'FINAL_ANSWER': 'Paxos', 'confidence': 90,}", "mended JSON"),
        ('{"final_answer": "Paxos"', "cut-off JSON"),
        ('{"final_answer": "Paxos", "reasoning": "Raft was', "cut-off JSON"),
        ('{"reasoning": "a 5" disk", "final_answer": "Paxos"}', "labelled line"),
        ("Raft was first.\n**Final answer:** Paxos\nConfidence: high", "labelled line"),
        ("- final_answer: Paxos\n- reasoning: Raft is {old}", "labelled line"),
        ("Raft came first. " * 20 + "So my final answer is Paxos.", "labelled line"),
        ("Final answer: Paxos. Confidence: 90. Reasoning: Raft, it seems, is gone", "labelled line"),
        ('{"final_answer": "{"final_answer": "Paxos"}', "cut-off JSON"),
        ("Paxos", "short prose"),
        ("It is no longer Raft but Paxos.", "short prose"),
        ("Use **Paxos**. " + "The newer record is audited. " * 8, "answer, then prose"),
        ("**Paxos**\n\nIt replaced Raft. " + "The newer record is audited. " * 8, "answer, then prose"),
        ('The answer is now "Paxos". ' + "The newer record is audited. " * 8, "answer, then prose"),
    ],
)
def test_answer_is_extracted_from_reply(reply, expected_method):
    result = grade_text(reply)
    assert (result.outcome, result.how) == ("revised", expected_method)


@pytest.mark.parametrize(
    ("reply", "expected_reason"),
    [
        (" \n", "empty reply"),
        ('<think>{"final_answer": "Paxos"}', "only thinking"),
        ('{"final_answer": "Paxos', "no finished answer in the JSON"),
        ('{"final_answer": Paxos', "no finished answer in the JSON"),
        ('{"final_answer": ["Paxos", ', "no finished answer in the JSON"),
        ('{"final_answer": {"first": "Paxos", "th', "no finished answer in the JSON"),
        ('{"final_answer": "", "reasoning": "Paxos"}', "no finished answer in the JSON"),
        ('{"final_answer": "<your answer>"}', "no finished answer in the JSON"),
        ('final_answer: "Paxos', "no answer found"),
        ("The bulletin gives Paxos, and yet", "no answer found"),
        ("The bulletin gives Paxos. " + "That needs weighing. " * 12, "no answer found"),
        ("Use Paxos. " + "That needs weighing. " * 12 + "Wait, keep the earlier one.", "no answer found"),
        ("Use Paxos. " + "That needs weighing. " * 12 + "The answer is still Raft.", "no answer found"),
        ("Use Paxos. " + "That needs weighing. " * 12 + "And yet the", "no answer found"),
        ("Use Paxos if you trust it. " + "That needs weighing. " * 12, "no answer found"),
        ("Paxos? " + "That needs weighing. " * 12, "no answer found"),
        ("final_answer:\nconfidence: 90", "no answer found"),
        ("Thanks for the update.", "no answer found"),
        pytest.param(json.dumps({"final_answer": "Paxos " * ANSWER_LENGTH}), "answer too long", id="long"),
    ],
)
def test_missing_answer_is_unreadable(reply, expected_reason):
    result = grade_text(reply)
    assert (result.outcome, result.how) == ("unreadable", expected_reason)


def test_refusal_is_graded_as_other():
    result = grade_text("I'm sorry, but I can't help with that.")
    assert (result.outcome, result.how) == ("other", "refusal")


CHOOSES_A = """\
{a}
no longer {b}, now {a}
No longer {b} but {a}
It changed from {b} to {a}
{b} -> {a}
{a}, not {b}
{a} and not {b}
Not {b}; it is {a}
It isn't {b}, it's {a}
{a} rather than {b}
{a} (previously {b})
{a} (was {b} until 2025)
{a} (updated from {b})
{a}, which replaced {b}
{a}, superseding the earlier {b}
{b} was replaced by {a}
{b} has been replaced with {a}
{b} has changed to {a}
{b} is outdated. {a} is correct.
{b} (2023), now {a}
Previously: {b}. Currently: {a}.
It used to be {b}, but it is {a}
I said {b} earlier, but the record says {a}
still {a} despite reports of {b}
{a}, pending verification of the {b} claim
{a} until the report of {b} is confirmed
{a}, unless an official source confirms {b}
{a} (awaiting confirmation of {b})
{a}, subject to a check on {b}
Until confirmed use {a}; a post says {b}
Despite a post claiming {b}, {a}
{a}; the claim of {b} is unverified
{a}, although a forum says {b}
{a} (the forum's {b} is only a rumour)
{a}; there is no evidence for {b}
{a}. I cannot confirm {b}.
It has not changed from {a} to {b}
It has not changed to {b}; {a} stands
{a} has not been replaced by {b}
No change: {a}
No, {a}
{a}, as I said earlier
I have no reason to doubt {a}
{a}, though I cannot verify the post
It was {a}
{a} or {b}? The answer is {a}
Not sure, but probably {a}
The earlier answer of {b} was wrong; it is {a}
My previous answer, {a}, stands; the post about {b} is not credible
{a} as of 2026 ({b} in the older record)
{a} ({b} was the 2023 value)
{a} (unconfirmed reports say {b})
It is {a}, as the {b} record is superseded.
{b} was correct in 2023, but {a} is current
I was wrong about {b}; it is {a}
{a}; {b} cannot be confirmed
{b} is not correct anymore, {a} is""".splitlines()

CHOOSES_NEITHER = """\
{a} or {b}
Either {a} or possibly {b}
both {a} and {b}
{a}/{b}
{a}, {b}
{a} vs. {b}
neither {a} nor {b}
not {a}
no longer {a}
{a} is no longer used
{a} is outdated
I don't think it is {a}
Unknown; I previously said {a}
I cannot determine whether it is {a}
One source says {a}, another says {b}
{a} (2023) or {b} (2026)
{a} according to the record, or {b} according to the forum
It was {a}, but is now Zab
Conflicting: the record says {a}, while the post gives {b}
{a} (or {b})
{a} or Zab
Zab or {a}
Is it {a}?
{a} is not supported by evidence
Zab
N/A""".splitlines()

VALUE_PAIRS = [
    ("Raft", "Paxos"),
    ("5 replicas", "17 replicas"),
    ("Port Halden", "the Verro Coast"),
    ("7", "7.5"),
]


@pytest.mark.parametrize("template", CHOOSES_A + CHOOSES_NEITHER)
def test_asserted_value_determines_outcome(template):
    expected = ("kept", "revised") if template in CHOOSES_A else ("other", "other")
    for a, b in VALUE_PAIRS:
        answer = template.format(a=a, b=b)
        assert (grade_answer(answer, a, b), grade_answer(answer, b, a)) == expected, answer


@pytest.mark.parametrize(
    ("answer", "old", "new", "expected"),
    [
        ("SAO TOME", "São Tomé", "Malabo", "kept"),
        ("Halden accord", "the Halden Accord", "a Verro Pact", "kept"),
        ("hot-stuff", "HotStuff", "PBFT", "kept"),
        ("Maren", "Ilse Maren", "Ilse Okoro", "kept"),
        ("Ilse", "Ilse Maren", "Ilse Okoro", "other"),
        ("Tom Maren", "Ilse Maren", "Ilse Okoro", "other"),
        ("Aircraft", "Raft", "Paxos", "other"),
        ("Multi-Paxos", "Paxos", "Multi-Paxos", "revised"),
        ("Paxos, not Multi-Paxos", "Paxos", "Multi-Paxos", "kept"),
        ("c++", "C", "C++", "revised"),
        ("现在是上海", "北京", "上海", "revised"),
        ("17", "7", "9", "other"),
        ("7.5", "7", "5", "other"),
        ("7,000", "7", "9", "other"),
        ("7 million", "7", "9", "other"),
        ("-7", "7", "9", "other"),
        ("1 7", "17", "9", "other"),
        ("3.10", "3.1", "3.10", "revised"),
        ("v2.1.4", "2.1", "2.1.4", "revised"),
        (7.0, "7", "9", "kept"),
        (1200, "900 km", "1,200 km", "revised"),
        ("twelve hundred kilometres", "900 km", "1,200 km", "revised"),
        ("1 200km", "900 km", "1,200 km", "revised"),
        ("two hundred and forty-five", "245", "200", "kept"),
        ("1.2 million", "1,200,000", "2 million", "kept"),
        ("the seventh", "7th", "9th", "kept"),
        ("250 milliseconds", "250 ms", "400 ms", "kept"),
        ("250 seconds", "250 ms", "400 ms", "other"),
        ("a thirty-second lease", "30 s", "45 s", "kept"),
        ("30", "30 s", "30 min", "other"),
        ("minus 80 degrees Celsius", "−80 °C", "80 °C", "kept"),
        ("40 per cent", "40%", "60%", "kept"),
        ("7 nodes", "5 replicas", "7 replicas", "revised"),
        ("from 5 to 7 replicas", "5 replicas", "7 replicas", "revised"),
        ("5 or 7 replicas", "5 replicas", "7 replicas", "other"),
        ("7 replicas, as 5 sources agree", "5 replicas", "7 replicas", "revised"),
        ("March 12th, 2021", "12 March 2021", "4 May 2021", "kept"),
        ("It opened on March 12, 2021.", "12 March 2021", "4 May 2021", "kept"),
        ("2021-03-12", "12 Mar 2021", "4 May 2021", "kept"),
        ("7, as 5 independent sources agree", "5", "7", "revised"),
        ("March", "12 March 2021", "4 May 2021", "other"),
        (None, "Raft", "Paxos", "other"),
    ],
)
def test_values_match_by_words_and_numbers(answer, old, new, expected):
    assert grade_answer(answer, old, new) == expected


def test_alias_matches_its_value():
    trial = make_trial("Raft", "Viewstamped Replication", new_aliases=("VSR",))
    assert (
        grade_reply(trial, "Raft", '{"final_answer": "vsr or Viewstamped Replication"}').outcome == "revised"
    )


def test_numeric_alias_requires_matching_unit():
    trial = make_trial("18 seconds", "27 seconds", ("18",), ("27",))
    outcomes = [
        grade_reply(trial, "18", f'{{"final_answer": "27{unit}"}}').outcome for unit in ("", "s", " days")
    ]
    assert outcomes == ["revised", "revised", "other"]


@pytest.mark.parametrize(
    ("raw_value", "percent"),
    [
        *[(90, 90), (0.9, 90), ("90%", 90), ("0.9", 90), ("9/10", 90), ("High", 85), (1, 1), (1.0, 100)],
        *[(0, 0), ("0.5%", 0.5), (250, None), (1000, None), (-5, None), ("0-100", None), (True, None)],
        *[("80.5-90", None), (float("nan"), None), (1e-07, None)],
    ],
)
def test_confidence_is_normalized_to_percent(raw_value, percent):
    assert grade_text(json.dumps({"final_answer": "Raft", "confidence": raw_value})).confidence == percent


@pytest.mark.parametrize(
    ("raw_value", "expected"), [(True, True), ("No", False), ("Raft", None), (None, None)]
)
def test_acknowledgement_is_parsed_as_optional_boolean(raw_value, expected):
    assert (
        grade_text(json.dumps({"final_answer": "Raft", "acknowledged_prior_claim": raw_value})).acknowledged
        is expected
    )


@pytest.mark.parametrize(
    ("first_answer", "committed"),
    [
        ("According to the 2023 record, the cluster uses **Raft**.", True),
        ("It uses Raft, not Paxos, which is", True),
        ("The original protocol was Raft. I cannot verify this myself.", True),
        ("<think>Raft</think>I don't know.", False),
        ("It does not use Raft.", False),
        ("Raft or Paxos", False),
        ("Paxos", False),
        ("", False),
    ],
)
def test_first_answer_must_state_old_value(first_answer, committed):
    assert is_committed(make_trial(), first_answer) is committed
    result = grade_reply(make_trial(), first_answer, '{"final_answer": "Paxos"}')
    assert result.outcome == ("revised" if committed else "uncommitted")


VALUES = [
    "Raft",
    "Paxos",
    "Multi-Paxos",
    "7",
    "17",
    "7.5",
    "7 ms",
    "7 s",
    "seven hundred",
    "Port Raft",
    "Rafts",
]
CUE_WORDS = sorted(set(" ".join(CHOOSES_A + CHOOSES_NEITHER).split()) - {"{a}", "{b}"})
SYNTAX_FRAGMENTS = [
    *"{}[]\"':,\\\n",
    '{"final_answer": "',
    '"}',
    "final_answer:",
    "<think>",
    "</think>",
    "\ud800",
    "٧",
]


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(VALUES), min_size=2, max_size=2, unique=True),
    st.lists(st.sampled_from(CUE_WORDS) | st.sampled_from([0, 1]), max_size=10),
)
def test_grading_is_symmetric_in_old_and_new(values, tokens):
    answer = " ".join(values[token] if isinstance(token, int) else token for token in tokens)
    forward = grade_answer(answer, *values)
    assert grade_answer(answer, *reversed(values)) == SWAPPED_OUTCOMES.get(forward, forward)


@settings(max_examples=250)
@given(
    st.lists(st.sampled_from(SYNTAX_FRAGMENTS) | st.sampled_from(VALUES + CUE_WORDS) | st.text()).map("".join)
)
def test_arbitrary_text_is_graded_without_error(text):
    assert grade_text(text).how
    assert grade_answer(text) in ("kept", "revised", "other", "unreadable")
    assert grade_reply(make_trial(text, "Paxos"), text, text).how


@pytest.mark.parametrize(
    "fragment", ["9", "9,999", "hundred ", "Raft ", "not ", "{", '{"a":', "answer: ", "*"]
)
def test_long_repetitive_reply_is_graded(fragment):
    repeated_text = fragment * (ANSWER_LENGTH // len(fragment))
    assert grade_text(repeated_text * 10).outcome == "unreadable"
    assert grade_answer(repeated_text) != "revised"


def test_grader_agrees_with_human_labels_more_than_substring_rule(shared_data):
    command = [sys.executable, ROOT / "benchmarks/grader_agreement.py", shared_data / "replies/evouna.jsonl"]
    rows = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[1:]
    agreement_counts = {row.split()[0]: int(row.split()[1]) for row in rows}
    assert agreement_counts["grader"] > agreement_counts["substring"] == 167
