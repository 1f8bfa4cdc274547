"""Effects of a belief update on claims, search results and other keys."""

import pytest
from hypothesis import given, settings

from tests.memory.conftest import TODAY
from tests.memory.test_promises import CLAIM_LISTS, ENTITIES, export_record, write_claims
from tests.memory.test_remember import FixedReplyModel, format_facts_reply

few_examples = settings(max_examples=20)


@pytest.mark.parametrize(
    ("denying_source", "expected_value"), [("ada", "does not like tea"), ("bo", "likes tea")]
)
def test_negated_value_keeps_both_claims(store, denying_source, expected_value):
    store.write("ada", "tea", "likes tea", source="ada")
    store.write("ada", "tea", "does not like tea", source=denying_source)
    assert store.read("ada", "tea").value == expected_value
    assert [row["value"] for row in export_record(store)] == ["likes tea", "does not like tea"]


@pytest.mark.parametrize("many", [False, True])
def test_remembered_denial_removes_belief_and_keeps_both_claims(store, many):
    store.schema("likes", many=many)
    model = FixedReplyModel(format_facts_reply(("ada", "likes", "tea")))
    store.remember("I like tea.", source="ada", model=model, keep=False)
    (verdict,) = store.remember("I do not like tea.", source="ada", model=model, keep=False).verdicts
    assert verdict.belief is store.read("ada", "likes") is None
    assert [row["kind"] for row in export_record(store)][:2] == ["claim", "denial"]


CHANGES = {
    "correction": lambda store: store.write("ada", "city", "Porto", source="ada"),
    "stated change": lambda store: store.write("ada", "city", "Porto", source="hr", valid_from=TODAY),
    "outvoting": lambda store: store.write("ada", "city", "Porto", source="hr"),
    "ruling": lambda store: store.write("ada", "city", "Porto", source="kim", force=True),
    "retraction": lambda store: store.retract("ada", "city", source="ada"),
    "trust": lambda store: store.trust("ada", 0.1, key="city"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_belief_update_reindexes_search_and_keeps_other_keys(store, change):
    store.write("ada", "city", "Lisbon", source="ada", observed_at="2020", metadata={"from": "chat"})
    store.write("ada", "city", "Porto", source="web", confidence=60, metadata={"from": "page"})
    store.write("ada", "job", "chemist", source="ada", metadata={"from": "cv"})
    job_belief = store.read("ada", "job")
    CHANGES[change](store)
    assert [hit.value for hit in store.search("city porto lisbon")] == ["Porto"]
    assert store.search("lisbon") == []
    # A ruling changes the source's record, and with it the probability.
    assert store.read("ada", "job").model_copy(update={"probability": job_belief.probability}) == job_belief
    assert job_belief.metadata == {"from": "cv"}
    assert store.history("ada", "city")[0].metadata == {"from": "chat"}


@few_examples
@given(claims=CLAIM_LISTS)
def test_writes_to_one_key_never_change_another(make_store, claims):
    store = make_store()
    before = [
        store.write(entity, "other", "kept", source="a", metadata={"n": 1}).belief for entity in ENTITIES
    ]
    write_claims(store, claims).reconcile()
    # Exclude the probability, which depends on the source's record.
    after = [store.read(entity, "other").model_dump(exclude={"probability"}) for entity in ENTITIES]
    assert after == [belief.model_dump(exclude={"probability"}) for belief in before]
