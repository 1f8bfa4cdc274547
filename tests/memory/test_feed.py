"""The change feed lists every change in order, and replaying it gives the current beliefs."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import pytest

from beliefkit import InvalidInput, NotFound, Store
from tests.memory.test_erasure import dump_database  # noqa: F401


def summarize_changes(changes):
    return [(c.cause, c.entity, c.key, c.belief and (c.belief.value, c.belief.contested)) for c in changes]


def load_states(store):
    return {(belief.entity, belief.key): (belief.value, belief.contested) for belief in store.beliefs()}


class Replica:
    """A copy of the beliefs that is maintained from the feed alone."""

    def __init__(self, cursor=None, beliefs=()):
        self.cursor, self.beliefs = cursor, dict(beliefs)

    def apply_changes(self, store):
        for change in store.changes(after=self.cursor):
            assert change.cursor > (self.cursor or 0)
            self.cursor, self.beliefs[change.fact_id] = change.cursor, change.belief
        return {(b.entity, b.key): (b.value, b.contested) for b in self.beliefs.values() if b}


@pytest.mark.through_clients
@pytest.mark.parametrize("is_started_first", [False, True])
def test_feed_lists_changes_of_value_or_contested_flag(store, is_started_first):
    store.write("sam", "pet", "cat", "sam")
    if is_started_first:
        store.changes()
    store.write("ada", "city", "Porto", "hr")
    store.write("ada", "city", "Porto", "hr", summary="Again.")
    store.write("ada", "city", "Braga", "web")
    store.retract("ada", "city", "hr")
    store.retract("ada", "city", "web")
    changes = store.changes(prefix="ad")
    assert summarize_changes(changes) == [
        ("write", "ada", "city", ("Porto", False)),
        ("write", "ada", "city", ("Porto", True)),
        ("retract", "ada", "city", ("Braga", False)),
        ("retract", "ada", "city", None),
    ]
    assert store.changes(after=changes[0].cursor, key="city", limit=2) == changes[1:3]
    assert [change.entity for change in store.changes(key="pet")] == ["sam"]


def test_feed_reports_expiry_and_plans_without_another_read(store, clock):
    store.write("ada", "trip", "Oslo", "ada", valid_until=clock.now + timedelta(days=1))
    store.write("ada", "city", "Rome", "ada", valid_from=clock.now + timedelta(days=2))
    (change,) = store.changes()
    clock.advance(days=3)
    states = {c.key: c.belief and c.belief.value for c in store.changes(after=change.cursor)}
    assert states == {"trip": None, "city": "Rome"}


def test_write_many_reports_each_change_of_one_fact(store):
    store.write("ada", "age", 0, "hr")
    store.changes()
    store.write_many([{"entity": "ada", "key": "age", "value": age, "source": "hr"} for age in (1, 2, 2, 3)])
    assert [change.belief.value for change in store.changes()] == [0, 1, 2, 3]


def test_erased_text_leaves_the_feed(store, dump_database):  # noqa: F811
    store.write("Zygmunt", "pin", "zq4821", "app")
    store.write("Zygmunt", "city", "Porto", "app")
    cursor = store.changes()[-1].cursor
    store.forget("Zygmunt", "pin")
    assert summarize_changes(store.changes(after=cursor)) == [("forget", "Zygmunt", "pin", None)]
    assert "zq4821" not in str(store.changes())
    assert store.forget("Zygmunt").remains == []
    assert summarize_changes(store.changes(prefix="Zyg")) == [("forget", None, None, None)] * 2
    assert b"zygmunt" not in dump_database()


def test_cursor_of_a_dropped_namespace_is_refused(store, clock):
    assert store.changes() == []
    store.write("ada", "city", "Porto", "hr")
    (change,) = store.changes()
    store.forget(all=True, drop=True)
    clock.advance(seconds=1)
    store.write("ada", "city", "Braga", "hr")
    for cursor in (change.cursor, 2**62, -1, "1"):
        with pytest.raises(InvalidInput, match="cursor"):
            store.changes(after=cursor)
    assert [change.belief.value for change in store.changes()] == ["Braga"]


def run_random_operation(store, clock, rng):
    entity, other_entity = rng.sample(["Ann", "Bob", "Cy"], 2)
    key, value, source = rng.choice("km"), rng.choice("XYZ"), rng.choice(["crm", "web", "hr"])
    claim = {"entity": entity, "key": key, "value": value, "source": source}
    tomorrow = clock.now + timedelta(days=1)
    operations = [
        *[lambda: store.write(**claim, confidence=rng.choice([40, 80, 100]))] * 5,
        lambda: store.write(**claim, **{rng.choice(["valid_until", "valid_from"]): tomorrow}),
        lambda: store.write(**claim, force=True),
        lambda: store.deny(**claim, confidence=100),
        lambda: store.retract(entity, key, source),
        lambda: store.reset(entity),
        lambda: store.import_claims([claim, claim | {"entity": other_entity}], again=True),
        lambda: store.undo(),
        lambda: store.merge(entity, other_entity),
        lambda: store.unmerge(other_entity),
        lambda: store.trust(source, rng.choice([0.1, 0.9])),
        lambda: store.forget(**rng.choice([{"entity": entity}, {"entity": entity, "key": key}])),
        lambda: store.forget(source=source),
        lambda: clock.advance(days=1),
    ]
    with suppress(InvalidInput, NotFound):
        rng.choice(operations)()


def test_replay_from_any_cursor_gives_the_current_beliefs(make_store, clock):
    for seed in range(3):
        store, rng, replicas = make_store(), random.Random(seed), [Replica()]
        for step in range(30):
            run_random_operation(store, clock, rng)
            if step >= 5 * seed:
                expected_states = load_states(store)
                assert replicas[0].apply_changes(store) == expected_states, (seed, step)
                replicas.append(Replica(replicas[0].cursor, replicas[0].beliefs))
        for replica in (*replicas, Replica()):
            assert replica.apply_changes(store) == expected_states, seed


def test_reader_skips_no_change_of_concurrent_writers(db):
    def write_claims(writer):
        with Store(db) as writer_store:
            for value in range(25):
                writer_store.write(f"entity {writer}", "count", value, "counter")

    with Store(db) as store, ThreadPoolExecutor(4) as pool:
        store.write("first", "count", 0, "counter")
        changes = store.changes()
        futures = [pool.submit(write_claims, writer) for writer in range(4)]
        while not all(future.done() for future in futures):
            changes += store.changes(after=changes[-1].cursor)
        changes += store.changes(after=changes[-1].cursor)
        for writer, future in enumerate(futures):
            future.result()
            assert [c.belief.value for c in changes if c.entity == f"entity {writer}"] == list(range(25))


def test_imported_fact_without_belief_does_not_repeat_its_history(store, clock, tmp_path):
    with Store(":memory:", clock=clock) as original:
        original.write("ada", "city", "Porto", source="hr")
        original.retract("ada", "city", source="hr")
        original.export(tmp_path / "claims.jsonl", claims=True)
    store.write("bob", "city", "Faro", source="hr")
    store.changes()
    store.import_claims(tmp_path / "claims.jsonl")
    cursor = store.changes()[-1].cursor
    store.write("ada", "city", "Braga", source="crm")
    assert [change.belief and change.belief.value for change in store.changes(after=cursor)] == ["Braga"]


def test_restored_database_refuses_cursor_from_after_the_backup(store, clock, tmp_path):
    store.write("ada", "city", "Porto", source="hr")
    store.changes()
    store.backup(tmp_path / "all.backup")
    store.write("ada", "city", "Braga", source="hr")
    cursor = store.changes()[-1].cursor
    clock.advance(days=1)
    with Store(":memory:", clock=clock) as restored:
        restored.restore(tmp_path / "all.backup")
        restored.write("bob", "city", "Faro", source="hr")
        with pytest.raises(InvalidInput, match="not from this namespace's feed"):
            restored.changes(after=cursor)
        assert [change.belief.value for change in restored.changes()] == ["Porto", "Faro"]


def test_erased_note_leaves_no_hash_of_its_text(store):
    key = store.note("I live in Lisbon.", source="sam").key
    (created,) = store.changes()
    store.forget("sam", key)
    assert [(change.fact_id, change.key) for change in store.changes()] == [(created.fact_id, None)]
