"""Time zone handling and `as_of` reads."""

from datetime import UTC, datetime, timedelta, timezone

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.memory.conftest import TODAY
from tests.memory.test_promises import CLAIM_LISTS, ENTITIES, PAST_TIMES, export_record, write_claims

few_examples = settings(max_examples=20)


def make_time_strategy(timestamp):
    zones = st.integers(-14 * 4, 14 * 4).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))
    forms = st.just(timestamp.replace(tzinfo=None)) | zones.map(timestamp.astimezone)
    return forms | forms.map(datetime.isoformat)


@few_examples
@given(data=st.data(), first=PAST_TIMES, field=st.sampled_from(["observed_at", "valid_from"]))
def test_naive_and_aware_times_compare_correctly_and_return_utc(make_store, data, first, field):
    store, later = make_store(), first + timedelta(minutes=1)
    store.write("e", "k", "later", source="a", **{field: data.draw(make_time_strategy(later))})
    store.write("e", "k", "first", source="a", **{field: data.draw(make_time_strategy(first))})
    assert store.read("e", "k").value == "later"
    assert store.read("e", "k", as_of=data.draw(make_time_strategy(first))).value == "first"
    returned_time = getattr(store.why("e", "k").values[0].sources[0], field)
    assert (returned_time, returned_time.utcoffset()) == (later, timedelta(0))
    assert [row[field] for row in export_record(store)] == [
        f"{time:%Y-%m-%dT%H:%M:%SZ}" for time in (later, first)
    ]


@settings(max_examples=60)
@given(
    claims=CLAIM_LISTS,
    time=PAST_TIMES,
    ruled=st.booleans(),
    policy=st.sampled_from(["evidence", "iranti"]),
    many=st.booleans(),
)
def test_as_of_never_returns_value_that_began_later(make_store, claims, time, ruled, policy, many):
    store = make_store()
    store.config("policy", policy)
    store.schema("k", many=many)
    write_claims(store, [*claims[1:], {**claims[0], "force": ruled}])
    for entity in ENTITIES:
        valid_values = {
            claim["value"]
            for claim in claims
            if claim["entity"] == entity and claim.get("valid_from", claim.get("observed_at", TODAY)) <= time
        }
        belief = store.read(entity, "k", as_of=time)
        assert (belief is None) == (not valid_values)
        if belief:
            assert set(belief.value if many else [belief.value]) <= valid_values
            assert (belief.valid_from or datetime.min.replace(tzinfo=UTC)) <= time
