import pytest

from beliefkit import InvalidInput


@pytest.fixture
def iranti(store):
    store.config("policy", "iranti")
    return store


def write(store, source, value, confidence, **more):
    return store.write("e", "k", value, source=source, confidence=confidence, **more)


@pytest.mark.parametrize(
    ("second", "value", "contested", "gap"),
    [(70, "X", False, "17.00"), (79, "X", True, "9.35"), (100, "X", True, "8.50")],
)
def test_a_gap_under_ten_keeps_the_standing_belief_contested(iranti, second, value, contested, gap):
    write(iranti, "a", "X", 90)
    verdict = write(iranti, "b", "Y", second)
    assert (verdict.belief.value, verdict.contested, f"a gap of {gap}" in verdict.reason) == (
        value,
        contested,
        True,
    )
    iranti.reconcile()
    assert iranti.read("e", "k") == verdict.belief


def test_a_gap_of_exactly_ten_decides(iranti):
    iranti.trust("a", 0.1)
    write(iranti, "a", "X", 10 / 0.73)
    assert write(iranti, "b", "Y", 20 / 0.85).action == "updated"


def test_a_confident_first_write_locks_out_corroboration_and_even_its_own_source(iranti, fresh, tmp_path):
    write(iranti, "a", "X", 90)
    assert {write(iranti, source, "Y", 70).action for source in "bcda"} == {"outweighed"}
    assert iranti.why("e", "k").belief.value == "X"
    iranti.export(tmp_path / "record.jsonl", claims=True)
    copy = fresh()
    copy.import_claims(tmp_path / "record.jsonl")
    assert copy.export() == iranti.export()


def test_a_ruling_over_a_belief_that_no_standing_claim_backs(iranti):
    write(iranti, "a", "X", 90)
    write(iranti, "a", "Y", 50)
    assert write(iranti, "judge", "Z", 80, force=True).belief.value == "Z"
    assert write(iranti, "b", "Y", 50).contested


def test_the_ways_out_of_a_lock_out(iranti):
    write(iranti, "a", "X", 90)
    assert write(iranti, "b", "Y", 89, overwrite=True).belief.value == "X"
    verdict = write(iranti, "b", "Y", 90, overwrite=True)
    assert (verdict.belief.value, verdict.contested) == ("Y", False)
    iranti.reset("e", "k")
    assert write(iranti, "c", "Z", 10).action == "created"


def test_an_import_is_judged_row_by_row(iranti, table):
    rows = "entity,key,value,source,confidence\ne,k,X,a,70\ne,k,Y,b,78\ne,k,Z,c,86\ne,k,W,d,94\n"
    iranti.import_claims(table(rows))
    assert iranti.read("e", "k").value == "Z"
    assert iranti.retract("e", "k", source="c").belief.value == "W"


def test_as_of_replays_the_claims_of_the_time(iranti):
    write(iranti, "a", "X", 50, valid_from="2020")
    write(iranti, "b", "Y", 90, valid_from="2025")
    assert [iranti.read("e", "k", as_of=year).value for year in ("2022", "2026")] == ["X", "Y"]


def test_overwrite_is_refused_under_the_evidence_policy(store):
    with pytest.raises(InvalidInput, match="force=True"):
        write(store, "a", "X", 90, overwrite=True)
