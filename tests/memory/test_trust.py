"""Source records and manual `trust` settings."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import InvalidInput
from tests.memory.test_promises import CLAIMS, ENTITIES, SOURCES, write_claims

KEYS = ["k", "j"]
UNDATED_CLAIM_LISTS = st.lists(
    st.fixed_dictionaries(
        {
            "entity": st.sampled_from(ENTITIES[:2]),
            "key": st.sampled_from(KEYS),
            "value": st.sampled_from(["1", "1.0", "2"]),
            "source": st.sampled_from(SOURCES),
        },
        optional={"force": st.sampled_from([False, False, False, True])},
    ),
    min_size=6,
    max_size=16,
)


def write_by_source(store, entity, key, **values):
    for source, value in values.items():
        verdict = store.write(entity, key, value, source)
    return verdict.belief


def test_correcting_other_source_does_not_lower_reliability(store):
    for key in ("editor", "shell", "os"):
        store.write("sam", key, "guess", "assistant", confidence=40)
        store.write("sam", key, "right", "sam", confidence=95)
    store.write("sam", "city", "Lisbon", "sam", confidence=95)
    for step in (lambda: store.write("sam", "city", "Madrid", "web", confidence=40), store.reconcile):
        step()
        belief = store.read("sam", "city")
        assert (belief.value, belief.contested) == ("Lisbon", False)
        assert {(record.reliability, record.checked) for record in store.trust()} == {(0.7, 0)}


def test_tied_correction_is_contested_and_keeps_reliability(store):
    assert write_by_source(store, "repo", "test_command", repo="make test", user="pytest").contested
    assert [record.reliability for record in store.trust()] == [0.7, 0.7]


def test_records_match_reference_counts_before_and_after_reconcile(make_store):
    covered_cases = Counter()

    @settings(max_examples=10)
    @given(UNDATED_CLAIM_LISTS)
    def check_property(claims):
        store, votes, rulings, expected_counts = write_claims(make_store(), claims), {}, {}, Counter()
        for entry in claims:
            fact = entry["entity"], entry["key"]
            if entry.get("force"):
                rulings[fact] = entry["value"]
            else:
                votes.setdefault(fact, {})[entry["source"]] = entry["value"]
        for fact, values_by_source in votes.items():
            (leader, max_count), (_, runner_up_count), *_ = [
                *Counter(values_by_source.values()).most_common(),
                (None, 0),
            ]
            if truth := rulings.get(fact, max_count > max(1, runner_up_count) and leader):
                for source, value in values_by_source.items():
                    is_correct, is_ruled = value == truth, fact in rulings
                    increments = {
                        "checked": 1,
                        "agreed": is_correct,
                        "ruled": is_ruled,
                        "upheld": is_correct and is_ruled,
                    }
                    expected_counts.update(
                        {(source, fact[1], name): int(n) for name, n in increments.items()}
                    )
                    covered_cases.update(increments)
        for _ in range(2):
            actual_counts = Counter()
            for record in store.trust():
                assert record.checked == sum(key_record.checked for key_record in record.by_key.values())
                assert record.agreed == sum(key_record.agreed for key_record in record.by_key.values())
                for key, entry in record.by_key.items():
                    for name in ("checked", "agreed", "ruled", "upheld"):
                        actual_counts[record.source, key, name] = getattr(entry, name)
            assert actual_counts == expected_counts
            store.reconcile()

    check_property()
    assert covered_cases["checked"] > covered_cases["agreed"] > covered_cases["upheld"] > 0


def test_record_on_same_key_outweighs_other_keys(store, write_table):
    rows = [f"e{n},code,{n + (source == 'b')},{source}" for n in range(100) for source in "abc"]
    rows += [f"e{n},pop,{n + (source == 'a')},{source}" for n in range(15) for source in "abd"]
    store.import_claims(write_table("\n".join(["entity,key,value,source", *rows])))
    record_a, record_b, *_ = store.trust()
    assert record_a.reliability > record_b.reliability
    assert [write_by_source(store, "new", key, a="A", b="B").value for key in ("code", "pop", "other")] == [
        "A",
        "B",
        "A",
    ]
    assert store.read("new", "other").contested
    assert list(store.trust("a", key="pop")[0].by_key) == ["pop"]


def test_forgetting_fact_removes_it_from_source_records(store):
    write_by_source(store, "e", "secret", a=1, b=1)
    write_by_source(store, "e", "k", a=1, b=1)
    store.forget("e", "secret")
    assert [(record.checked, list(record.by_key)) for record in store.trust()] == [(1, ["k"])] * 2


def test_declared_copies_do_not_outvote_original(store):
    assert "no claim yet" in store.trust("Assistant", copies="sam")[0].warning
    write_by_source(store, "sam", "city", sam="Lisbon", assistant="Lisbon", summariser="Lisbon")
    assert store.write("sam", "city", "Porto", "sam", confidence=100).belief.value == "Lisbon"
    (record,) = store.trust("summariser", copies="SAM")
    assert (record.changed, record.copies, record.checked) == (1, ["Assistant", "sam"], 0)
    assert store.read("sam", "city").value == "Porto"
    assert store.trust("sam", copies="summariser", clear=True)[0].copies == ["Assistant"]
    assert store.read("sam", "city").value == "Lisbon"


def test_per_key_copy_is_independent_on_other_keys_and_is_exported(store, make_store, tmp_path):
    store.trust("hub", copies="geo", key="capital")
    store.write("gone", "k", 1, "x")
    store.forget("gone")
    for key in ("capital", "area"):
        write_by_source(store, "BR", key, wiki="B", geo="A", hub="A")
    store.export(tmp_path / "record.jsonl", claims=True)
    restored = make_store()
    restored.import_claims(tmp_path / "record.jsonl")
    for target_store in (store, restored):
        target_store.reconcile()
        assert [(belief.key, belief.value, belief.contested) for belief in target_store.read_all("BR")] == [
            ("area", "A", False),
            ("capital", "B", True),
        ]
        (record,) = target_store.trust("hub")
        assert (record.copies, record.by_key["capital"].copies, record.checked) == ([], ["geo"], 1)
    store.forget(all=True)
    assert not write_by_source(store, "BR", "capital", wiki="B", geo="A", hub="A").contested


def test_source_cannot_copy_itself(store):
    with pytest.raises(InvalidInput, match="cannot copy itself"):
        store.trust("a", 0.9, copies="A")
    assert store.trust() == []


SETTINGS = {
    "trust": (lambda store: store.trust("a", 0.1), lambda store: store.trust("a", clear=True)),
    "trust on a key": (
        lambda store: store.trust("b", 0.99, key="k"),
        lambda store: store.trust("b", key="k", clear=True),
    ),
    "silence": (lambda store: store.trust("a", 0), lambda store: store.trust("a", clear=True)),
    "copies": (lambda store: store.trust("a", copies="b"), lambda store: store.trust("a", clear=True)),
    "number": (lambda store: store.schema("k", number=True), lambda store: store.schema("k", number=False)),
    "many": (lambda store: store.schema("k", many=True), lambda store: store.schema("k", many=False)),
}


def test_setting_reevaluates_facts_and_is_reversible(make_store):
    effective_settings = set()

    @settings(max_examples=6)
    @given(UNDATED_CLAIM_LISTS, st.lists(CLAIMS, max_size=4))
    def check_property(claims, dated_claims):
        store = write_claims(make_store(), [*claims, *dated_claims])
        store.reconcile()
        before = store.export()
        for name, (apply_setting, clear_setting) in SETTINGS.items():
            apply_setting(store)
            after = store.export()
            store.reconcile()
            assert store.export() == after, name
            clear_setting(store)
            assert store.export() == before, name
            effective_settings.update([name] * (after != before))

    check_property()
    assert effective_settings == set(SETTINGS)


def test_schema_change_recomputes_source_records(store):
    store.write("e", "city", "X", "a", confidence=90)
    store.write("e", "city", "Y", "b", confidence=60)
    for n in range(10):
        write_by_source(store, f"f{n}", "n", a=f"{n}.00", b=n, c=n)
    store.reconcile()
    assert store.read("e", "city").value == "Y"
    store.schema("n", number=True)
    belief = store.read("e", "city")
    assert (belief.value, belief.support) == ("X", 0.6)


def test_trust_setting_does_not_run_disabled_copy_detection(store, write_table):
    rows = [f"e{n},k,{2 * n + (source < 3)},s{source}" for n in range(20) for source in range(8)]
    store.import_claims(write_table("\n".join(["entity,key,value,source", *rows])), copies=False)
    assert store.trust("s0", 0.5)[0].copies == []
    store.reconcile()
    assert store.trust("s0", 0.6)[0].copies == ["s1", "s2"]


def test_setting_for_unknown_name_suggests_similar_name(store, write_table):
    store.schema("staff", number=True)
    store.trust("register", 0.9, key="city")
    path = write_table("id,Staff,City\nA,1200,Leeds\n")
    warnings = store.import_claims(path, wide=True, entity_column="id", source="register").warnings
    assert "'staff' and 'Staff'" in warnings[0] and "'city' and 'City'" in warnings[0]
    assert store.trust("register", 0.95, key="staff")[0].warning.endswith("Did you mean 'Staff'?")
    assert store.trust("regster", 0.95)[0].warning.endswith("Did you mean 'register'?")
    assert store.trust("Register", 0.95, key="Staff")[0].warning is None


def test_trust_and_why_show_counts_by_key(cli):
    for source, value in ("cY", "aX", "bX"):
        cli("write", "e", "code", value, "--source", source)
        cli("write", "e", "pop", source, "--source", source)
    cli("write", "e", "pop", "c", "--source", "judge", "--force")
    assert [line.split() for line in cli("trust", "c").out.splitlines()[-3:]] == [
        ["c", "(all)", "0.63", "2", "1", "(50%)"],
        ["code", "0.63", "1", "0", "(0%)"],
        ["pop", "0.63", "1", "1", "(100%)", "upheld", "in", "1", "of", "1", "ruling"],
    ]
    assert "agreed on 1 of 2; on this key, 0 of 1" in cli("why", "e", "code").out
    assert "1 belief changed." in cli("trust", "b", "--copies", "a").out
