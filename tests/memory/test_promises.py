"""Property tests for the seven promises in docs/store.md."""

import itertools
import json
import subprocess
import sys
from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import ModelError, Store
from tests.exports import export_rows
from tests.memory.conftest import TODAY

SOURCES = ["a", "b", "c", "d", "e"]
ENTITIES = ["f0", "f1", "f2"]
few_examples = settings(max_examples=25)
PAST_TIMES = st.integers(1, 900).map(lambda days: TODAY - timedelta(days=days))
CLAIMS = st.fixed_dictionaries(
    {
        "entity": st.sampled_from(ENTITIES),
        "key": st.just("k"),
        "value": st.sampled_from(["X", "Y", "Z"]),
        "source": st.sampled_from(SOURCES),
        "confidence": st.sampled_from([0, 40, 70, 80, 90, 100]),
    },
    optional={"observed_at": PAST_TIMES, "valid_from": PAST_TIMES},
)
CLAIM_LISTS = st.lists(CLAIMS, min_size=1, max_size=14)


def write_claims(store, claims):
    for claim in claims:
        store.write(**claim)
    return store


def export_record(store):
    return export_rows(store)


def make_tie_free(claims):
    """Give each claim a distinct time and confidence, because the promises exclude exact ties."""
    return [
        {
            **claim,
            "observed_at": TODAY - timedelta(days=37 * n % 500, seconds=n),
            "confidence": 41 + 2**0.5 * n**1.3,
        }
        for n, claim in enumerate(claims)
    ]


@few_examples
@given(CLAIM_LISTS)
def test_every_claim_is_stored_and_losing_value_can_win(make_store, claims):
    store = write_claims(make_store(), make_tie_free(claims))
    assert sorted(
        (claim["entity"], claim["source"], claim["value"]) for claim in export_record(store)
    ) == sorted((claim["entity"], claim["source"], claim["value"]) for claim in claims)
    entity = claims[0]["entity"]
    values_by_source = {
        backing.source: group.value for group in store.why(entity, "k").values for backing in group.sources
    }
    *other_sources, last_source = values_by_source
    for source in other_sources:
        store.retract(entity, "k", source=source)
    assert store.read(entity, "k").value == values_by_source[last_source]


@few_examples
@given(CLAIM_LISTS)
def test_conflict_always_leaves_a_claimed_value(make_store, claims):
    store, last_verdict_id = make_store(), 0
    for number, claim in enumerate(claims, 1):
        verdict = store.write(**claim)
        if verdict.id <= last_verdict_id:
            assert claim in claims[: number - 1], "only a claim sent again replays an old verdict"
            continue
        last_verdict_id = verdict.id
        assert verdict.belief == store.read(claim["entity"], "k") == store.why(claim["entity"], "k").belief
        assert verdict.belief.value in {
            earlier["value"] for earlier in claims[:number] if earlier["entity"] == claim["entity"]
        }


@few_examples
@given(CLAIM_LISTS, CLAIMS, st.integers(1, 4))
def test_source_has_one_vote_and_can_correct_itself(make_store, claims, last_claim, repeat_count):
    store = write_claims(make_store(), claims)
    undated_claim = {name: last_claim[name] for name in ("entity", "key", "value", "source", "confidence")}
    first_verdict = store.write(**undated_claim)
    for _ in range(repeat_count):
        repeat_verdict = store.write(**undated_claim)
    assert repeat_verdict.weights == first_verdict.weights
    voted_values = [
        weight.value
        for weight in repeat_verdict.weights
        for vote in weight.votes
        if vote.source == last_claim["source"]
    ]
    assert voted_values == [last_claim["value"]]


@few_examples
@given(CLAIM_LISTS, st.permutations(["admin", "HumanReview", "trusted_reviewer", "zz-spam", "0"]))
def test_renaming_sources_changes_no_verdict(make_store, claims, names):
    new_names = dict(zip(SOURCES, names, strict=True))
    original_store, renamed_store = make_store(), make_store()
    for claim in claims:
        original, renamed = (
            original_store.write(**claim),
            renamed_store.write(**{**claim, "source": new_names[claim["source"]]}),
        )
        assert (original.action, original.reason, original.belief.value) == (
            renamed.action,
            renamed.reason,
            renamed.belief.value,
        )
        assert new_names[original.belief.source] == renamed.belief.source
    assert original_store.reconcile().changed == renamed_store.reconcile().changed
    for entity in {claim["entity"] for claim in claims}:
        assert original_store.why(entity, "k").reason == renamed_store.why(entity, "k").reason


@few_examples
@given(CLAIM_LISTS, st.randoms(use_true_random=False))
def test_reconciled_beliefs_are_independent_of_write_order(make_store, tmp_path, claims, rng):
    claims = make_tie_free(claims)
    shuffled = rng.sample(claims, len(claims))
    ordered_store, shuffled_store, import_store = (
        write_claims(make_store(), claims),
        write_claims(make_store(), shuffled),
        make_store(),
    )
    ordered_store.reconcile()
    shuffled_store.reconcile()
    path = tmp_path / "claims.jsonl"
    path.write_text("".join(json.dumps(claim, default=str) + "\n" for claim in shuffled))
    import_store.import_claims(path)
    assert ordered_store.export() == shuffled_store.export() == import_store.export()


@few_examples
@given(CLAIM_LISTS)
def test_reconcile_and_retry_are_idempotent(make_store, claims):
    claims = [
        {"request_id": f"r{n}", **claim} if "observed_at" not in claim else claim
        for n, claim in enumerate(claims)
    ]
    store = write_claims(make_store(), claims)
    store.reconcile()
    before = export_record(store), store.trust()
    assert store.reconcile().changed == 0
    write_claims(store, claims)
    assert (export_record(store), store.trust()) == before


@few_examples
@given(CLAIM_LISTS, st.sampled_from([*SOURCES, "newcomer"]))
def test_supporting_claim_never_displaces_belief(make_store, claims, source):
    store = write_claims(make_store(), claims)
    store.reconcile()
    entity = claims[0]["entity"]
    belief_value = store.read(entity, "k").value
    verdict = store.write(entity, "k", belief_value, source=source, confidence=100)
    assert (verdict.action, verdict.belief.value) == ("confirmed", belief_value)


@few_examples
@given(CLAIM_LISTS, st.sampled_from(SOURCES))
def test_belief_changes_only_with_recorded_verdict(make_store, claims, distrusted_source):
    store = make_store()
    steps = [lambda claim=claim: store.write(**claim) for claim in claims]
    for step in [*steps, lambda: store.trust(distrusted_source, 0.1), store.reconcile]:
        step()
        last_verdicts = {
            row["entity"]: verdict for row in export_record(store) for verdict in row["verdicts"] or ()
        }
        for entity, verdict in last_verdicts.items():
            belief = store.read(entity, "k")
            assert belief.model_dump(mode="json") == verdict["belief"]
            assert store.history(entity, "k")[-1].value == belief.value


@few_examples
@given(CLAIM_LISTS, st.sampled_from(["jsonl", "csv"]), st.booleans(), st.sampled_from(["evidence", "iranti"]))
def test_export_restores_beliefs_and_history(make_store, tmp_path, claims, format, many, policy):
    store = make_store()
    store.schema("k", many=many)
    store.config("policy", policy)
    write_claims(store, claims)
    store.trust("b", 0.3, key="k")
    store.write("f0", "k", "ruled", source="judge", force=True)
    store.retract(claims[-1]["entity"], "k", source=claims[-1]["source"])
    store.export(tmp_path / "record", claims=True, format=format)
    copy = make_store()
    copy.import_claims(tmp_path / "record")
    assert (copy.export(), export_record(copy)) == (store.export(), export_record(store))
    assert [copy.history(entity, "k") for entity in ENTITIES] == [
        store.history(entity, "k") for entity in ENTITIES
    ]


def test_retry_does_not_call_recovered_arbiter(db):
    class IntermittentArbiter:
        is_available, failure_count = False, 0

        def ask(self, prompt):
            if not self.is_available:
                self.failure_count += 1
                raise ModelError("The server is down.")
            raise AssertionError("A repeat was put to the arbiter.")

    arbiter, namespace_ids = IntermittentArbiter(), itertools.count()

    @few_examples
    @given(CLAIM_LISTS)
    def check_property(claims):
        store, arbiter.is_available = root_store.namespace(f"n{next(namespace_ids)}"), False
        claims = [{**claim, "request_id": f"r{n}", "observed_at": None} for n, claim in enumerate(claims)]
        before, arbiter.is_available = export_record(write_claims(store, claims)), True
        assert export_record(write_claims(store, claims)) == before

    with Store(db, arbiter=arbiter) as root_store:
        check_property()
    assert arbiter.failure_count >= 5


def test_acknowledged_claim_survives_process_crash(db):
    crash_script = (
        "import os, sys, beliefkit; beliefkit.Store(sys.argv[1]).write('e', 'k', 'kept', 'a'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", crash_script, db], check=False).returncode == 9
    with Store(db) as store:
        assert store.read("e", "k").value == "kept"
