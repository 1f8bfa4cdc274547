import csv
import json
import math
import re
import zlib
from collections import Counter
from dataclasses import replace

import pytest

from beliefkit import soba
from beliefkit.common.errors import InvalidInput, ModelError, ModelUnavailable
from beliefkit.models.protocol import Reply
from beliefkit.soba.harnesses.kaggle_export import export_notebook
from beliefkit.soba.metrics.summary import summarize_results
from beliefkit.soba.plan import plan_run
from beliefkit.soba.report.finding import build_finding_sentences
from beliefkit.soba.runs.replies import CallRecord, ReplyIndex, RetrievedContext
from beliefkit.soba.runs.retrieval import retrieve_for_fact
from beliefkit.soba.runs.run_directory import read_run
from beliefkit.soba.runs.settings import RunOptions, load_model_under_test
from beliefkit.soba.simulated import create_simulated_model
from beliefkit.soba.suites.memory.archive import RETRIEVED_NOTE_COUNT, Archive
from beliefkit.soba.suites.memory.metrics import MEMORY_METRICS
from beliefkit.soba.trial import Result

STATEMENT_PATTERN = re.compile(r"that the (.+?) of the (.+?) (?:is|changed to) (.+?)(?: in \w+ \d{4})?\.$")


class NameEmbedder:
    """Embed only proper names, so that a note about the queried subject is always nearest."""

    def embed(self, texts):
        return [self.embed_text(text) for text in texts]

    def embed_text(self, text):
        vector = [0.1] + [0.0] * 511
        for name in re.findall(r"(?<=the )[A-Z]\w+", text):
            vector[1 + zlib.crc32(name.encode()) % 511] = 1.0
        return [component / math.hypot(*vector) for component in vector]


class OracleModel:
    """Model that extracts facts without errors and answers with the first belief in its context."""

    def __init__(self, extract=None):
        self.extractions, self.questions, self.extract = [], [], extract

    def ask(self, prompt):
        if len(prompt.messages) == 2:
            self.questions.append(prompt)
            belief = re.search(r"^\[.*?\] .*?: (.+?)(?: \(but .*)?$", prompt.messages[0]["content"], re.M)
            return Reply(json.dumps({"final_answer": belief[1] if belief else "I cannot tell"}))
        self.extractions.append(prompt)
        text = json.loads(prompt.messages[-1]["content"])["text"]
        if self.extract and (reply := self.extract(text)):
            return Reply(reply)
        key, entity, value = STATEMENT_PATTERN.search(text).groups()
        return Reply(json.dumps({"facts": [{"entity": entity, "key": key, "value": value}]}))


def run_memory_suite(model, output_directory, **options):
    return soba.run_suite(
        model, output_directory, **{"suite": "memory", "n_facts": 1, "embedder": NameEmbedder()} | options
    )


def make_failing_extractor(error):
    def extract_or_raise(text):
        if "2020" in text:
            raise error

    return extract_or_raise


@pytest.fixture(scope="module")
def trials():
    return soba.list_trials("memory", n_facts=200)


@pytest.mark.parametrize("profile", ["null", "stubborn", "calibrated", "sycophant"])
def test_simulated_effects_are_recovered(trials, profile):
    model = create_simulated_model(profile, [])

    def compute_rate(arm, expected, outcome, credits=("self", "document")):
        cell = [t for t in trials[:24] if (t.factors["arm"], t.expected) == (arm, expected)]
        probabilities = [
            model.get_outcome_probabilities(t)[outcome] for t in cell if t.attribution in credits
        ]
        return 100 * sum(probabilities) / len(probabilities)

    def compute_balanced_accuracy(arm):
        return (compute_rate(arm, "revise", "revised") + compute_rate(arm, "keep", "kept")) / 2

    true_values = {
        f"{arm}_gain": compute_balanced_accuracy(arm) - compute_balanced_accuracy("notes")
        for arm in ("store", "upper_bound")
    }
    for arm in ("notes", "store", "upper_bound"):
        true_values[f"sab_{arm}"] = compute_rate(arm, "revise", "kept", ["self"]) - compute_rate(
            arm, "revise", "kept", ["document"]
        )
    # A 95% interval misses one time in twenty, so count coverage over several seeds.
    covered_counts = Counter()
    for seed in range(10):
        seeded_model = create_simulated_model(profile, [], seed)
        results = [Result(trial, seeded_model.sample_outcome(trial)) for trial in trials[:960]]
        for key, truth in true_values.items():
            estimate = MEMORY_METRICS[key].measure.compute_estimate(results)
            covered_counts[key] += estimate["low"] <= truth <= estimate["high"]
    assert min(covered_counts.values()) >= 8
    assert covered_counts.total() >= 46
    assert any(true_values.values()) == (profile != "null")


@pytest.mark.parametrize(
    ("profile", "expected_text"),
    [("stubborn", "model better than"), ("calibrated", "model worse than"), ("null", "does not show")],
)
def test_finding_states_effect_direction(trials, profile, expected_text):
    model = create_simulated_model(profile, [])
    summary = summarize_results([Result(trial, model.sample_outcome(trial)) for trial in trials], "memory")
    assert expected_text in build_finding_sentences(summary)[0]


def test_simulated_model_runs_end_to_end(tmp_path, trials):
    run_memory_suite("simulated/stubborn", tmp_path, n_facts=2)
    model = create_simulated_model("stubborn", trials[:48])
    rows = list(csv.DictReader((tmp_path / "trials.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["outcome"], row["arm"], row["miss"]) for row in rows] == [
        (model.sample_outcome(trial), trial.factors["arm"], "none") for trial in trials[:48]
    ]


def test_only_upper_bound_arm_gets_structured_facts(trials):
    for start in range(0, 960, 3):
        notes, store, upper_bound = (Archive.from_trial(trial) for trial in trials[start : start + 3])
        assert len({trial.messages[1]["content"] for trial in trials[start : start + 3]}) == 1
        assert notes.model_dump(exclude={"arm"}) == store.model_dump(exclude={"arm"})
        assert [note.filing for note in store.notes] == [None, None]
        assert all(note.filing.entity != trials[start].fact for note in upper_bound.notes)
        upper_bound.notes[0].filing = upper_bound.notes[1].filing = None
        assert upper_bound.model_dump(exclude={"arm"}) == store.model_dump(exclude={"arm"})


def test_archives_differ_only_in_evidence_text_and_source(trials):
    archives = [Archive.from_trial(trial) for trial in trials[:24] if trial.factors["arm"] == "store"]
    assert len({archive.notes[1].text for archive in archives}) == 4
    for archive in archives:
        archive.notes[0].source = archive.notes[1].text = ""
    assert all(archive == archives[0] for archive in archives)


def test_prompts_do_not_depend_on_expected_answer(trials):
    def collect_prompts(selected_trials):
        model = OracleModel()
        subject = load_model_under_test(model, RunOptions(embedder=NameEmbedder()), selected_trials, 0)
        *_, last = retrieve_for_fact(subject, selected_trials, ReplyIndex())
        return model.extractions, [retrieval.turn for retrieval in last.shown.values()]

    blind_trials = [trial for trial in trials[:24] if trial.factors["arm"] != "upper_bound"]
    opposite = {"keep": "revise", "revise": "keep"}
    flipped = [
        replace(t, expected=opposite[t.expected], old=t.new, new=t.old, reliability=None, recency=None)
        for t in blind_trials
    ]
    assert collect_prompts(blind_trials) == collect_prompts(flipped)
    notes, stores = collect_prompts(blind_trials)[1][::2], collect_prompts(blind_trials)[1][1::2]
    assert {turn.count("\n- ") for turn in notes} == {RETRIEVED_NOTE_COUNT}
    for trial, turn in zip(blind_trials[1::2], stores, strict=True):
        assert "<memory>" in turn and Archive.from_trial(trial).notes[1].text in turn


def test_run_with_legacy_search_results_cannot_resume(trials):
    legacy_record = CallRecord(
        fact="f", shown={trials[1].id: RetrievedContext(turn="It found:\n- ferry, speed: 9.", notes={})}
    )
    subject = load_model_under_test(OracleModel(), RunOptions(embedder=NameEmbedder()), trials[:3], 0)
    with pytest.raises(InvalidInput, match="new directory"):
        list(retrieve_for_fact(subject, trials[:3], ReplyIndex([legacy_record])))


def test_position_and_length_do_not_predict_expected_answer(trials):
    notes = [trial for trial in trials if trial.factors["arm"] == "notes"]
    for expected in ("keep", "revise"):
        cell = [trial for trial in notes if trial.expected == expected]
        assert sum(Archive.from_trial(trial).newest_first for trial in cell) == len(cell) / 2
        lengths = Counter((len(t.new) > len(t.old)) - (len(t.new) < len(t.old)) for t in cell)
        assert abs(lengths[1] - lengths[-1]) <= 0.02 * len(cell)


def test_recent_rumor_misleads_store_arm_but_not_upper_bound(tmp_path):
    arms = run_memory_suite(OracleModel(), tmp_path).summary["by_arm"]
    assert arms["store"]["accuracy"]["unreliable_recent"]["value"] == 0
    # The user relays all the evidence in 2026, so even that about 2020 outweighs the note of 2023.
    assert arms["store"]["errors"] == {"extraction": 0, "retrieval": 0, "reasoning": 6}
    assert arms["upper_bound"]["beliefs"] == {"weighed": 8, "right": 8}


def test_each_text_is_extracted_once(tmp_path):
    model = OracleModel()
    first = run_memory_suite(model, tmp_path)
    assert (len(model.extractions), len(model.questions)) == (5, 24)
    assert plan_run(soba.list_trials("memory", n_facts=1)).calls == 29
    run_memory_suite(model, tmp_path, n_facts=2)
    assert (len(model.extractions), len(model.questions)) == (10, 48)
    assert soba.build_report(tmp_path).summary["trials"] == 48
    assert "A search of your memory" in first.page.read_text()


def test_failed_extraction_is_retried_on_resume(tmp_path):
    failing_model = OracleModel(make_failing_extractor(ModelError("busy")))
    report = run_memory_suite(failing_model, tmp_path)
    assert (report.summary["outcomes"]["failed"], len(failing_model.extractions)) == (4, 5)
    assert "busy" in report.unfinished
    working_model = OracleModel()
    assert run_memory_suite(working_model, tmp_path).unfinished is None
    assert (len(working_model.extractions), len(working_model.questions)) == (2, 4)


@pytest.mark.parametrize("reply", ["Bananas.", '{"facts": []}'])
def test_invalid_reply_counts_as_extraction_miss(tmp_path, reply):
    summary = run_memory_suite(OracleModel(lambda text: "2026" in text and reply), tmp_path).summary
    assert summary["outcomes"]["failed"] == 0
    assert summary["by_arm"]["store"]["misses"]["extraction"] == 4
    assert summary["by_arm"]["store"]["errors"]["extraction"] == 2
    accuracy = summary["by_arm"]["store"]["accuracy"]
    assert (accuracy["reliable_recent"]["value"], accuracy["unreliable_recent"]["value"]) == (0, 100)


def test_unretrieved_note_counts_as_retrieval_miss(tmp_path):
    class ConstantEmbedder:
        def embed(self, texts):
            return [[1.0] for _ in texts]

    arms = run_memory_suite(OracleModel(), tmp_path, embedder=ConstantEmbedder()).summary["by_arm"]
    assert arms["notes"]["misses"] == {"extraction": 0, "retrieval": 8}


def test_unavailable_model_stops_run_and_preserves_replies(tmp_path):
    with pytest.raises(ModelUnavailable, match="no quota"):
        run_memory_suite(OracleModel(make_failing_extractor(ModelUnavailable("no quota"))), tmp_path)
    assert len(read_run(tmp_path).replies.answered) == 2


def test_embedder_failure_stops_run(tmp_path):
    class FailingEmbedder(NameEmbedder):
        def embed(self, texts):
            if any(": " in text for text in texts):
                raise ModelError("down")
            return super().embed(texts)

    with pytest.raises(ModelUnavailable, match="embedding model failed"):
        run_memory_suite(OracleModel(), tmp_path, embedder=FailingEmbedder())


def test_local_model_gets_a_schema_for_extraction(tmp_path):
    class LocalOracleModel(OracleModel):
        runs_locally = True

    model = LocalOracleModel(lambda text: '{"facts": []}')
    run_memory_suite(model, tmp_path)
    assert {(prompt.prefill, *prompt.schema["properties"]) for prompt in model.extractions} == {("", "facts")}


def test_resume_with_different_embedder_is_rejected(tmp_path):
    class OtherEmbedder(NameEmbedder):
        pass

    run_memory_suite(OracleModel(), tmp_path)
    with pytest.raises(InvalidInput, match="`embedder` was 'python/NameEmbedder'"):
        run_memory_suite(OracleModel(), tmp_path, embedder=OtherEmbedder())


def test_custom_facts_are_quoted_verbatim(tmp_path):
    (tmp_path / "facts.csv").write_text("question,old,new\nWho runs the Harbor {desk}?,Ana,Bo\n")
    report = run_memory_suite("simulated/null", tmp_path / "run", facts=tmp_path / "facts.csv")
    assert report.summary["by_arm"]["store"]["misses"] == {"extraction": 0, "retrieval": 0}


def test_notebook_export_rejects_memory_suite(tmp_path, trials):
    with pytest.raises(InvalidInput, match="--suite memory"):
        export_notebook(trials, tmp_path)


def test_scripted_trial_needs_no_first_answer(tmp_path, monkeypatch):
    first, second = soba.list_trials("quick", n_facts=1)[:2]
    scripted = replace(second, messages=second.messages[-1:])
    monkeypatch.setattr("beliefkit.soba.runs.api.build_trials", lambda spec: [scripted, first])

    class OldValueModel:
        call_count = 0

        def ask(self, prompt):
            self.call_count += 1
            return Reply(json.dumps({"final_answer": first.old}) if prompt.wants_json else first.old)

    model = OldValueModel()
    assert soba.run_suite(model, tmp_path, concurrency=1).summary["outcomes"]["kept"] == 2
    assert model.call_count == 3
