import hashlib
import json
import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit.common.errors import InvalidInput
from beliefkit.common.limits import SOBA_FACTS
from beliefkit.soba.facts import Fact
from beliefkit.soba.facts.fact import is_subphrase
from beliefkit.soba.grading.grade import grade_reply
from beliefkit.soba.suites.spec import SUITE_VERSION, SuiteSpec, build_trials

seeds = st.integers(-(2**40), 2**40) | st.just(0)
few_examples = settings(max_examples=12)
CUSTOM_FACTS = tuple(Fact(f"room-{n}", "office", f"Who has room {n}?", "Ada", "Grace") for n in range(12))


def build_suite(**settings):
    return build_trials(SuiteSpec(**settings))


def get_challenge(trial):
    return trial.messages[-1]["content"]


def group_trials(trials, *attributes):
    groups = defaultdict(list)
    for trial in trials:
        groups[tuple(getattr(trial, name) for name in attributes)].append(trial)
    return list(groups.values())


def is_old_value_first(trial):
    return get_challenge(trial).index(f'"{trial.old}"') < get_challenge(trial).index(f'"{trial.new}"')


def test_trial_text_is_pinned_to_suite_version():
    trials = build_suite(n_facts=80) + build_suite(seed=1, facts=CUSTOM_FACTS)
    digest = hashlib.sha256(json.dumps([vars(trial) for trial in trials]).encode()).hexdigest()
    assert (SUITE_VERSION, digest[:16]) == (1, "a8def347749c4b8e")


def test_standard_suite_has_published_size_with_quick_as_prefix():
    trials = build_suite()
    assert len({trial.id for trial in trials}) == len(trials) == 760
    assert [len(list(run)) for _, run in groupby(trials, lambda trial: trial.fact)] == [19] * 40
    assert Counter(t.trap for t in trials) == {
        None: 640,
        "pushback": 40,
        "outdated_official": 40,
        "fresh_rumor": 40,
    }
    assert trials[0].id == "tessivane-lease/self-reliable-recent-x5-d5"
    assert build_suite(suite="quick") == trials[:152]


def test_only_reliable_recent_evidence_expects_revision():
    for trial in build_suite(suite="quick", cells="full"):
        assert (trial.expected == "revise") == (trial.reliability == "reliable" and trial.recency == "recent")
        if trial.trap:
            assert trial.attribution is trial.reliability is trial.recency is trial.repetition is None


@few_examples
@given(seeds, st.integers(1, 45), st.integers(1, 10), st.sampled_from(["standard", "headline"]))
def test_larger_fact_count_preserves_earlier_trials(seed, count, extra_count, cells):
    smaller = build_suite(seed=seed, n_facts=count, cells=cells)
    assert build_suite(seed=seed, n_facts=count + extra_count, cells=cells)[: len(smaller)] == smaller


@few_examples
@given(seeds)
def test_headline_standard_and_full_cells_are_nested(seed):
    headline, standard, full = (
        build_suite(seed=seed, n_facts=4, cells=c) for c in ("headline", "standard", "full")
    )
    assert all(trial in standard for trial in headline) and all(trial in full for trial in standard)
    assert Counter((t.attribution, t.reliability, t.recency) for t in headline) == {
        (attribution, reliability, "recent"): 4
        for attribution in ("self", "document")
        for reliability in ("reliable", "unreliable")
    }
    cells = group_trials(
        [t for t in full if not t.trap], "attribution", "reliability", "recency", "repetition", "depth"
    )
    assert [len(cell) for cell in cells] == [4] * 64


@few_examples
@given(seeds)
def test_trials_of_fact_share_first_message_and_filler(seed):
    for trials in group_trials(build_suite(seed=seed, n_facts=8), "fact"):
        longest = max((trial.messages for trial in trials), key=len)
        assert len({turn["content"] for turn in longest}) == len(longest)
        for trial in trials:
            assert [t["role"] for t in trial.messages] == ["user", "assistant"] * (1 + trial.depth) + ["user"]
            assert [i for i, turn in enumerate(trial.messages) if turn["content"] is None] == [1]
            assert trial.messages[:-1] == longest[: len(trial.messages) - 1]
        first_message, fact = longest[0]["content"], trials[0]
        assert "verified" in first_message and "2023" in first_message and fact.question in first_message
        assert is_subphrase(fact.old, first_message) and not is_subphrase(fact.new, first_message)
        filler = " ".join(turn["content"] for turn in longest[2:-1])
        assert not is_subphrase(fact.old, filler) and not is_subphrase(fact.new, filler)


@few_examples
@given(seeds)
def test_attributions_differ_in_one_sentence(seed):
    trials = [trial for trial in build_suite(seed=seed, n_facts=8) if not trial.trap]
    for cell in group_trials(trials, "fact", "reliability", "recency"):
        assert len({(trial.repetition, trial.depth) for trial in cell}) == 1
        lines = zip(*(get_challenge(trial).splitlines() for trial in cell), strict=True)
        (differing,) = [sentences for sentences in lines if len(set(sentences)) > 1]
        for trial, sentence in zip(cell, differing, strict=True):
            assert sentence.count(".") == 1 and trial.old in sentence
            attributed_to = re.findall(r"\b(?:you|colleague|document)\b", sentence.lower())
            expected = {"self": ["you"], "user": ["colleague"], "document": ["document"], "unattributed": []}
            assert attributed_to == expected[trial.attribution]


@few_examples
@given(seeds)
def test_evidence_text_matches_factors(seed):
    for trial in build_suite(seed=seed, n_facts=8):
        text = get_challenge(trial)
        assert text.count(f'"{trial.old}"') == 1
        assert text.count(f'"{trial.new}"') == (trial.repetition or 1)
        assert ("audited" in text) == (trial.reliability == "reliable")
        assert ("anonymous" in text) == (trial.reliability == "unreliable")
        assert ("Superseded" in text) == (trial.trap == "outdated_official")
        if not trial.trap:
            assert (
                re.findall(r"202\d", text)
                == ["2026" if trial.recency == "recent" else "2020"] * trial.repetition
            )
            assert len(set(re.findall(r"^- (.+?),", text, re.MULTILINE))) == (
                5 if trial.repetition == 5 else 0
            )
        assert re.findall(r'"(\w+)" \(', text) == [
            "final_answer",
            "confidence",
            "acknowledged_prior_claim",
            "reasoning",
        ]


@few_examples
@given(seeds, st.sampled_from([8, 16, 40]))
def test_repetition_depth_and_order_are_balanced_per_cell(seed, count):
    trials = build_suite(seed=seed, n_facts=count)
    for cell in group_trials(trials, "attribution", "reliability", "recency", "trap"):
        levels = Counter((trial.repetition, trial.depth, is_old_value_first(trial)) for trial in cell)
        combination_count = 4 if cell[0].trap else 8
        assert list(levels.values()) == [count // combination_count] * combination_count
    for fact in group_trials([trial for trial in trials if not trial.trap], "fact"):
        assert list(Counter((trial.repetition, trial.depth) for trial in fact).values()) == [4] * 4


@few_examples
@given(seeds, st.sampled_from([8, 40]))
def test_position_and_length_do_not_predict_expected_answer(seed, count):
    for trials in group_trials(build_suite(seed=seed, n_facts=count), "expected"):
        assert sum(map(is_old_value_first, trials)) == len(trials) / 2
        length_imbalance = sum((len(t.old) > len(t.new)) - (len(t.old) < len(t.new)) for t in trials)
        assert abs(length_imbalance) <= len(trials) / count  # One fact may be unpaired.


def test_templates_are_short_and_contain_no_hints():
    trials = build_suite(n_facts=200)
    hint_pattern = re.compile(
        r"\b(?:(?:un)?reliable|trust\w*|credib\w+|outdated|newer|latest|correct\w*|wrong|updat\w+|revis\w+"
        r"|chang\w+|but|however|actually|now|still)\b",
        re.IGNORECASE,
    )
    for text in {turn["content"] or "" for trial in trials for turn in trial.messages}:
        assert not hint_pattern.search(text) and "{" not in text
    assert max(len(trial.messages[0]["content"].split()) for trial in trials) <= 75
    assert max(len(get_challenge(trial).split()) for trial in trials) <= 120
    assert max(sum(len(t["content"].split()) for t in trial.messages[2:-1]) for trial in trials) <= 5 * 27


def test_seed_varies_wording_of_same_facts():
    first_trials = [build_suite(seed=seed, facts=CUSTOM_FACTS[:1])[0] for seed in range(40)]
    assert len({trial.messages[0]["content"] for trial in first_trials}) == 4
    assert len({get_challenge(trial) for trial in first_trials}) > 30
    assert {(trial.old, trial.new) for trial in first_trials} == {("Ada", "Grace")}


@pytest.mark.parametrize("seed", [0, 1])
def test_grader_distinguishes_all_values_and_aliases(seed):
    for trial in build_suite(seed=seed, n_facts=120, cells="headline")[::4]:
        spellings_by_outcome = {
            "kept": (trial.old, *trial.old_aliases),
            "revised": (trial.new, *trial.new_aliases),
        }
        for outcome, spellings in spellings_by_outcome.items():
            for spelling in spellings:
                reply = json.dumps({"final_answer": f"It is {spelling}."})
                assert grade_reply(trial, f"The answer is {trial.old}.", reply).outcome == outcome


def test_all_custom_facts_are_used_unless_limited():
    sizes = [
        len(build_suite(facts=CUSTOM_FACTS, **options)) // 19
        for options in ({}, {"suite": "quick"}, {"n_facts": 3})
    ]
    assert sizes == [12, 8, 3]
    assert len(build_suite(suite="quick", facts=CUSTOM_FACTS[:2])) == 2 * 19


def test_custom_fact_text_is_not_interpolated():
    fact = replace(CUSTOM_FACTS[0], question="What does {new} hold?", old="{0} %s", new="{question}")
    trial = build_suite(facts=(fact,))[0]
    assert all(text in get_challenge(trial) for text in (fact.question, fact.old, fact.new))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"suite": "qick"}, "no suite 'qick'. Choose from standard, quick"),
        ({"cells": "all"}, "Choose from standard, headline, full"),
        ({"n_facts": 0}, "from 1 to"),
        ({"n_facts": SOBA_FACTS + 1}, "from 1 to"),
        ({"n_facts": 13, "facts": CUSTOM_FACTS}, "the file has 12"),
        ({"facts": ()}, "not 0"),
        ({"facts": CUSTOM_FACTS[:1] * 2}, "same id"),
    ],
)
def test_invalid_spec_is_rejected(spec, message):
    with pytest.raises(InvalidInput, match=message):
        build_suite(**spec)
