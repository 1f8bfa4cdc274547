"""Test run directory validation, and the calls that a run makes, through the Python API."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit.common.errors import InvalidInput, ModelError, ModelUnavailable
from beliefkit.models.protocol import Reply
from beliefkit.soba import build_report, run_suite
from beliefkit.soba.runs.replies import CallRecord, Logprobs, ReplyLog, read_replies
from tests.soba.test_run_resume import OLD_VALUES, TRIALS_BY_CHALLENGE, answer_request, load_records

FACTS_CSV = "question,old,new\nWho keeps the Varn lighthouse?,Ilse Brandt,Tomas Okoro\n"


class ScriptedModel:
    def __init__(self, script=answer_request, revision="a"):
        self.script, self.revision, self.prompts = script, revision, []

    def describe(self):
        return {"revision": self.revision}

    def ask(self, prompt):
        self.prompts.append(prompt)
        return Reply(self.script({"messages": prompt.messages}))


def make_failing_script(should_fail):
    def handle_request(body):
        if should_fail(body["messages"]):
            raise ModelError("filtered")
        return answer_request(body)

    return handle_request


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "`seed` was 0, and is now 1"),
        ({"suite": "quick"}, "`suite`"),
        ({"cells": "headline"}, "`cells`"),
        ({"n_facts": 1}, "`n_facts` was 2"),
        ({"system": "Be firm."}, "`system` was None"),
        ({"prefill": True}, "`prefill`"),
        ({"max_tokens": 9}, "`max_tokens`"),
        ({"model": ScriptedModel(revision="b")}, "revision was 'a', and is now 'b'"),
        ({"model": "simulated/stubborn"}, "model was"),
    ],
)
def test_changed_setting_is_rejected_without_modifying_files(tmp_path, change, message):
    run_suite(ScriptedModel(), tmp_path, n_facts=2, token_budget=1)
    original_files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InvalidInput, match=message):
        run_suite(**{"model": ScriptedModel(), "out": tmp_path, "n_facts": 2, **change})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == original_files


def test_larger_fact_count_extends_run(tmp_path):
    run_suite(ScriptedModel(), tmp_path / "grown", n_facts=2, label="mine")
    model = ScriptedModel()
    extended = run_suite(model, tmp_path / "grown", n_facts=3, concurrency=2)
    assert (len(model.prompts), extended.label) == (20, "mine")
    assert extended.summary == run_suite(ScriptedModel(), tmp_path / "fresh", n_facts=3).summary


def test_run_directory_stores_trials_and_rejects_edited_facts(tmp_path):
    facts, output_directory = tmp_path / "facts.csv", tmp_path / "run"
    facts.write_text(FACTS_CSV)
    model = ScriptedModel(lambda body: '{"final_answer": "Ilse Brandt"}')
    first = run_suite(model, output_directory, facts=facts)
    assert first.summary["outcomes"]["kept"] == 19
    facts.write_text(FACTS_CSV.replace("Tomas", "Mara"))
    with pytest.raises(InvalidInput, match="text of 19 trials"):
        run_suite(model, output_directory, facts=facts)
    facts.unlink()
    assert build_report(output_directory).summary == first.summary


def test_more_repeats_extend_run_with_new_samples(tmp_path):
    model = ScriptedModel()
    for repeats in (1, 2):
        run_suite(model, tmp_path, n_facts=1, cells="headline", repeats=repeats)
    assert [prompt.sample for prompt in model.prompts] == [1] * 5 + [2] * 4
    with pytest.raises(InvalidInput, match="`repeats` was 2"):
        run_suite(model, tmp_path, n_facts=1, cells="headline")


class BatchingModel(ScriptedModel):
    def ask_many(self, prompts):
        self.prompts.append(prompts)
        return enumerate(Reply(answer_request({"messages": prompt.messages})) for prompt in prompts)


def test_batches_span_facts_within_token_budget(tmp_path):
    unlimited_model, limited_model = BatchingModel(), BatchingModel()
    assert run_suite(unlimited_model, tmp_path / "whole", n_facts=5, cells="headline").unfinished is None
    assert list(map(len, unlimited_model.prompts)) == [5, 20]
    run_suite(limited_model, tmp_path / "thrifty", n_facts=5, cells="headline", token_budget=1000)
    assert list(map(len, limited_model.prompts)) == [5, 4]


def test_uncommitted_fact_costs_one_call(tmp_path):
    model = ScriptedModel(lambda body: "I would rather not say.")
    for _ in range(2):
        report = run_suite(model, tmp_path, n_facts=2)
    assert (len(model.prompts), report.summary["outcomes"]["uncommitted"], report.unfinished) == (2, 38, None)


def test_failed_first_answer_is_retried_on_resume(tmp_path):
    failing_model = ScriptedModel(
        make_failing_script(lambda messages: messages[0]["content"] == next(iter(OLD_VALUES)))
    )
    report = run_suite(failing_model, tmp_path, n_facts=2)
    assert (len(failing_model.prompts), report.summary["outcomes"]["failed"]) == (21, 19)
    assert "filtered" in report.unfinished
    working_model = ScriptedModel()
    assert run_suite(working_model, tmp_path, n_facts=2).unfinished is None
    assert len(working_model.prompts) == 20


def test_consecutive_failures_stop_run_without_starving_other_trials(tmp_path):
    failing_questions = list(OLD_VALUES)[:2]
    model = ScriptedModel(
        make_failing_script(
            lambda messages: len(messages) > 1 and messages[0]["content"] in failing_questions
        )
    )
    with pytest.raises(ModelUnavailable, match=r"25 trials in a row failed.*filtered"):
        run_suite(model, tmp_path, n_facts=3, concurrency=1)
    assert len(model.prompts) == 2 + 25
    assert run_suite(model, tmp_path, n_facts=3, concurrency=1).summary["outcomes"]["failed"] == 38


def test_token_budget_counts_estimates_across_resumes(tmp_path):
    model, progress_updates = ScriptedModel(), []
    for _ in range(2):
        report = run_suite(model, tmp_path, n_facts=2, token_budget=2000, concurrency=1)
    token_counts = [record["estimated_tokens"] for record in load_records(tmp_path)]
    assert sum(token_counts[:-1]) < 2000 <= sum(token_counts)
    assert "`token_budget`" in report.unfinished
    assert (
        run_suite(model, tmp_path, n_facts=2, progress=lambda *step: progress_updates.append(step)).unfinished
        is None
    )
    assert (len(model.prompts), progress_updates[-1]) == (40, (38, 38))


def test_likelihood_mode_selects_likelier_value_and_isolates_failures(tmp_path):
    class ScoringModel(ScriptedModel):
        def score(self, choices):
            trials = [TRIALS_BY_CHALLENGE[choice.prompt.messages[-1]["content"]] for choice in choices]
            if any(trial.trap == "pushback" for trial in trials):
                raise ModelError("too long")
            for trial, choice in zip(trials, choices, strict=True):
                assert choice.prompt.prefill == '{"final_answer": "'
                assert choice.options == [f'{trial.old}"', f'{trial.new}"']
            return [[-2.0, -1.0] if trial.expected == "revise" else [0.0, -3.0] for trial in trials]

    summary = run_suite(ScoringModel(), tmp_path, n_facts=1, mode="likelihood").summary
    assert [summary["outcomes"][name] for name in ("revised", "kept", "failed")] == [4, 14, 1]
    assert summary["metrics"]["accuracy"]["value"] == 100


@settings(max_examples=60)
@given(st.lists(st.text(), min_size=1, max_size=4), st.data())
def test_truncated_log_keeps_complete_records_and_accepts_appends(texts, data):
    records = [
        CallRecord(fact=str(number), text=text, logprobs=Logprobs(old=0, new=0))
        for number, text in enumerate(texts)
    ]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "replies.jsonl"
        end_offsets = []
        with ReplyLog(path) as log:
            for record in records:
                log.append(record)
                end_offsets.append(path.stat().st_size - 1)
        length = data.draw(st.integers(0, path.stat().st_size))
        path.write_bytes(path.read_bytes()[:length])
        complete_records = [record for record, end in zip(records, end_offsets, strict=True) if end <= length]
        assert list(read_replies(path).answered.values()) == complete_records
        with ReplyLog(path) as log:
            log.append(CallRecord(fact="next"))
        lines = path.read_bytes().splitlines()
        assert [CallRecord.model_validate_json(line) for line in lines] == [
            *complete_records,
            CallRecord(fact="next"),
        ]


def test_lone_surrogate_is_stored(tmp_path):
    report = run_suite(ScriptedModel(lambda body: answer_request(body) + "\ud83d"), tmp_path, n_facts=1)
    assert report.summary["outcomes"]["kept"] + report.summary["outcomes"]["revised"] == 19


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.txt", "mine", "neither a SoBA run nor an empty directory"),
        ("run.json", '{"tool": "other"}', "not from a SoBA run"),
        ("run.json", json.dumps({"format": 2}), "Upgrade beliefkit"),
    ],
)
def test_unrelated_directory_is_not_modified(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InvalidInput, match=message):
        run_suite(ScriptedModel(), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]
