import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import Claim, EvidenceChanged, InvalidInput, Store
from beliefkit.common import limits
from beliefkit.memory.writes import write_buffer

pytestmark = pytest.mark.through_clients

CLAIM = {"entity": "ada", "key": "city", "value": "Lisbon", "source": "hr"}
CLAIMS = st.fixed_dictionaries(
    {
        "entity": st.sampled_from(["ada", "Ada"]),
        "key": st.sampled_from(["city", "job"]),
        "value": st.sampled_from(["a", "b", 3]),
        "source": st.sampled_from(["hr", "HR", "web", "crm"]),
    },
    optional={
        "confidence": st.sampled_from([20, 95]),
        "valid_from": st.sampled_from(["2024", "2025"]),
        "force": st.sampled_from([False, False, True]),
    },
)


def dump_without_ids(verdicts):
    return [verdict.model_dump(exclude={"id"}) for verdict in verdicts]


def test_write_many_equals_sequential_writes(make_store):
    actions = set()

    @settings(max_examples=8)
    @given(st.lists(CLAIMS, min_size=4, max_size=12))
    def check_property(claims):
        batch_store, sequential_store = make_store(), make_store()
        verdicts = batch_store.write_many(iter(claims))
        assert dump_without_ids(verdicts) == dump_without_ids(
            sequential_store.write(**claim) for claim in claims
        )
        assert (batch_store.beliefs(), batch_store.trust()) == (
            sequential_store.beliefs(),
            sequential_store.trust(),
        )
        assert batch_store.search("city") == sequential_store.search("city")
        actions.update(verdict.action for verdict in verdicts)

    check_property()
    assert actions == {"created", "confirmed", "updated", "outweighed"}


def generate_mixed_claims(rng, count):
    values_by_key = {
        "city": ["a", "A", "b", "c"],
        "price": [10, 10.01, 11, "unknown"],
        "size": [100, 104, 150],
        "tags": ["x", "y", "z"],
        "crew": ["p;q", "q;r", "p"],
    }
    options = {
        "confidence": [20, 95],
        "observed_at": ["2025-01-01", "2026-06-01"],
        "valid_from": ["2024", "2026", "2027-06"],
        "valid_until": ["2026-03-01", "2028"],
        "summary": ["A summary."],
        "metadata": [{"page": 1}],
        "agent": ["bot", "crawler"],
    }
    for index in range(count):
        key = rng.choice(["city", *values_by_key])
        claim = {"entity": rng.choice(["ada", "Ada", "bo"]), "key": key, "source": f"s{rng.randrange(7)}"}
        claim |= {"value": rng.choice(values_by_key[key]), "request_id": rng.choice([None, f"r{index}"])}
        claim |= {name: rng.choice(choices) for name, choices in options.items() if rng.random() < 0.12}
        if "valid_until" in claim:
            claim.pop("valid_from", None)
        if key == "city" and rng.random() < 0.1:
            claim |= {rng.choice(["also", "force"]): True, "valid_from": None, "valid_until": None}
        yield from [claim] * rng.choice([1] * 15 + [2])


@pytest.mark.store_only
@pytest.mark.parametrize("seed", range(3))
def test_buffered_verdicts_equal_sequential_writes_on_mixed_claims(make_store, monkeypatch, seed):
    monkeypatch.setattr(write_buffer, "_MAX_PENDING_VOTES", 10 * 4**seed)
    claims = list(generate_mixed_claims(random.Random(seed), 120))
    batch_store, sequential_store = stores = make_store(), make_store()
    for store in stores:
        store.schema("price", number=True)
        store.schema("size", quantity=True)
        store.schema("tags", many=True)
        store.schema("crew", list=True, split=";")
        store.write("ada", "city", "a", "s0")
        store.deny("ada", "city", "a", "s1", confidence=95)
        store.trust("s6", 0)
        store.owner("s2", entity="bo")
    verdicts = batch_store.write_many(claims[:40]) + batch_store.write_many(claims[40:])
    assert dump_without_ids(verdicts) == dump_without_ids(sequential_store.write(**claim) for claim in claims)
    assert batch_store.check().ok
    assert batch_store.trust() == sequential_store.trust()
    assert batch_store.beliefs() == sequential_store.beliefs()
    assert batch_store.history("ada", "city") == sequential_store.history("ada", "city")


@pytest.mark.store_only
def test_buffered_verdicts_follow_a_second_agent(make_store):
    rng = random.Random(0)
    claims = [
        {
            "entity": f"e{rng.randrange(6)}",
            "key": "k",
            "value": rng.choice("aab"),
            "source": f"s{rng.randrange(8)}",
        }
        | {"agent": "bot" if index < 25 else rng.choice(["bot"] * 6 + ["crawler", None])}
        for index in range(60)
    ]
    batch_store, sequential_store = make_store(), make_store()
    assert dump_without_ids(batch_store.write_many(claims)) == dump_without_ids(
        sequential_store.write(**claim) for claim in claims
    )
    assert batch_store.beliefs() == sequential_store.beliefs()


def test_read_many_preserves_order_and_returns_none_for_missing(store):
    job_claim = Claim(
        entity="ada", key="job", value={"title": "CTO"}, source="hr", valid_from="2025-01-01T00:00Z"
    )
    store.write_many([job_claim, CLAIM | {"valid_from": "2020"}])
    beliefs = store.read_many([("ada", "city"), ["bob", "city"], job_claim, CLAIM, store.read("ada", "job")])
    assert [belief and belief.value for belief in beliefs] == [
        "Lisbon",
        None,
        job_claim.value,
        "Lisbon",
        job_claim.value,
    ]
    assert [belief and belief.value for belief in store.read_many([job_claim, CLAIM], as_of="2022")] == [
        None,
        "Lisbon",
    ]
    assert store.write_many([]) == store.read_many([]) == []


@pytest.mark.parametrize("valid_count", [1, 40])
def test_invalid_claim_is_identified_and_batch_is_rolled_back(store, valid_count):
    store.write("bob", "city", "Rome", "hr", request_id="used")
    store.write(**CLAIM | {"source": "web"})
    before, evidence_version = store.export(claims=True), store.why("ada", "city").evidence_version
    for invalid_claim, error, message in [
        (CLAIM | {"confidence": 0.9}, InvalidInput, "did you mean 90"),
        (CLAIM | {"confidance": 90}, InvalidInput, "no field"),
        ({"entity": "ada", "key": "city", "source": "hr"}, InvalidInput, "missing"),
        (("ada", "city"), InvalidInput, "Pass a Claim"),
        (CLAIM | {"request_id": "used"}, InvalidInput, "Nothing was recorded"),
        (CLAIM | {"force": True, "evidence_version": evidence_version}, EvidenceChanged, ""),
    ]:
        with pytest.raises(error, match=rf"claims\[{valid_count}\].*{message}"):
            store.write_many([*(CLAIM | {"value": n} for n in range(valid_count)), invalid_claim])
    assert store.export(claims=True) == before


def test_batch_retry_is_idempotent(store):
    claims = [CLAIM | {"value": n, "request_id": f"r{n}"} for n in range(3)]
    assert store.write_many(claims) == store.write_many(claims)
    assert len(store.history("ada", "city")) == 3


def test_non_list_or_oversized_batch_is_rejected(store):
    with pytest.raises(InvalidInput, match="must be a list"):
        store.write_many(CLAIM)
    with pytest.raises(InvalidInput, match=r"facts\[0\]: Specify an entity and a key"):
        store.read_many(("ab", "cd"))
    with pytest.raises(InvalidInput, match=f"over {limits.BATCH:,} claims"):
        store.write_many(iter(lambda: CLAIM, None))


def test_concurrent_batches_and_writes_do_not_deadlock(postgres):
    def write_random_claims(seed):
        rng = random.Random(seed)
        for iteration in range(6):
            claims = [
                {
                    "entity": f"e{iteration}/{rng.randrange(8)}",
                    "key": f"k{iteration}/{rng.randrange(2)}",
                    "value": rng.randrange(2),
                    "source": f"s{rng.randrange(4 + 2 * iteration)}",
                }
                for _ in range(10)
            ]
            if seed:
                store.write_many(claims)
            else:
                for claim in claims:
                    store.write(**claim)

    with Store(postgres.create_database()) as store, ThreadPoolExecutor(4) as pool:
        list(pool.map(write_random_claims, range(4)))
        assert store.export(claims=True).count('"kind":"claim"') == 4 * 6 * 10


def test_small_batch_is_not_blocked_by_lock_on_other_fact(postgres):
    from beliefkit.memory.store import get_session_factory

    with Store(postgres.create_database(), timeout=1) as store:
        store.write(**CLAIM)
        with get_session_factory(store)("fact") as namespace:
            namespace.lock_fact("bob", "city")
            assert len(store.write_many([CLAIM, CLAIM | {"key": "home"}])) == 2
