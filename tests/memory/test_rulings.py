"""Rulings require a current evidence version, reopen only on new evidence, and can be retracted without
loss.
"""

import csv
import io
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import EvidenceChanged, InvalidInput, NotFound
from beliefkit.memory.exporters.review_sheet import write_review_sheet

pytestmark = pytest.mark.through_clients

FACT = ("Acme", "city")


@pytest.fixture
def initial_version(store, clock):
    """Write a fact with two claims for Leeds and one for York, and return its evidence version."""
    store.write(*FACT, "Leeds", "crm", summary="From the CRM.")
    store.write(*FACT, "Leeds", "register")
    store.write(*FACT, "York", "web", confidence=20)
    clock.advance(hours=1)
    return store.why(*FACT).evidence_version


def write_ruling(store, value="Leeds", source="ann", **options):
    return store.write(*FACT, value, source, force=True, **options)


def test_ruling_with_stale_version_is_rejected_without_changes(store, initial_version):
    for change_evidence, expected_message in [
        (
            lambda: store.write(*FACT, "York", "web", confidence=20, valid_from="2026"),
            "'web' said something new",
        ),
        (lambda: store.write(*FACT, "Hull", "register"), "'register' said something new"),
        (lambda: store.write(*FACT, "Leeds", "pilot"), "'pilot' said something new"),
        (lambda: store.write(*FACT, "York", "web", confidence=95), "was changed"),
        (lambda: store.write(*FACT, "Leeds", "crm", summary="Only a guess."), "was changed"),
        (lambda: store.retract(*FACT, "pilot"), "withdrawn"),
        (lambda: write_ruling(store, source="bob"), "'bob' ruled for \"Leeds\""),
        (lambda: write_ruling(store, source="bob"), "'bob' ruled"),
        (lambda: store.retract(*FACT, ruling=True), "withdrawn"),
        (lambda: store.reset(*FACT), "withdrawn"),
    ]:
        version = store.why(*FACT).evidence_version
        change_evidence()
        before = store.export(claims=True), store.trust()
        with pytest.raises(EvidenceChanged, match=expected_message):
            write_ruling(store, evidence_version=version)
        assert (store.export(claims=True), store.trust()) == before


def test_weight_changes_and_repeats_do_not_block_or_reopen_ruling(store, initial_version):
    def write_repeated_claims():
        store.write(*FACT, "york", "web", confidence=20)
        store.write(*FACT, "York", "web", confidence=20, observed_at="2020")
        store.write(*FACT, "Leeds", "crm")
        store.reconcile()

    weight = store.why(*FACT).values[0].weight
    store.trust("crm", 0.95)
    write_repeated_claims()
    assert store.why(*FACT).values[0].weight != weight
    write_ruling(store, evidence_version=initial_version)
    write_repeated_claims()
    assert store.review() == []


def test_zero_trust_source_does_not_block_or_reopen_ruling(store, initial_version):
    store.trust("spam", 0)
    store.write(*FACT, "Hull", "spam")
    write_ruling(store, evidence_version=initial_version)
    assert not store.write(*FACT, "Bath", "spam").contested


def test_stated_change_reopens_ruling_exactly_once(store, initial_version, make_store, write_table):
    write_ruling(store)
    assert store.write(*FACT, "York", "web", valid_from="2025").contested
    assert store.write(*FACT, "York", "web").contested
    write_ruling(store)
    assert not store.write(*FACT, "York", "web", valid_from="2025").contested
    assert not store.write(*FACT, "York", "web").contested
    restored = make_store()
    restored.import_claims(write_table(store.export(claims=True), "backup.jsonl"))
    restored.reconcile()
    assert restored.review() == []
    assert store.write(*FACT, "York", "web", valid_from="2026").contested


def test_evidence_version_changes_only_with_new_evidence(make_store):
    case_counts = Counter()
    claim_strategy = st.tuples(st.sampled_from("ab"), st.sampled_from("XY"), st.sampled_from([None, "2024"]))

    @settings(max_examples=15)
    @given(st.lists(claim_strategy, min_size=3, max_size=10))
    def check_property(claims):
        store, last_claims, versions = make_store(), {}, [None]
        for source, value, since in claims:
            store.write(*FACT, value, source, valid_from=since)
            last_value, last_since = last_claims.get(source, (None, None))
            is_new_evidence = value != last_value or since not in (None, last_since)
            if is_new_evidence:
                last_claims[source] = value, since
            version = store.why(*FACT).evidence_version
            assert version not in versions if is_new_evidence else version == versions[-1]
            versions.append(version)
            case_counts[is_new_evidence] += 1

    check_property()
    assert min(case_counts[True], case_counts[False]) > 10


def test_evidence_version_must_be_valid_and_requires_force(store, initial_version):
    for invalid_version in ("", "7", 7, initial_version[:-1]):
        with pytest.raises(InvalidInput, match=r"not a version|valid string"):
            write_ruling(store, evidence_version=invalid_version)
    with pytest.raises(InvalidInput, match="force=True"):
        store.write(*FACT, "Hull", "web", evidence_version=initial_version)


def test_retracting_ruling_restores_verdict_and_source_records(store, initial_version):
    before = store.read(*FACT), store.trust("web")
    write_ruling(store, "Hull")
    write_ruling(store, "York", "bob")
    with pytest.raises(NotFound, match="ruling=True"):
        store.retract(*FACT, "bob")
    with pytest.raises(NotFound, match="No ruling by 'ann'"):
        store.retract(*FACT, "ann", ruling=True)
    assert store.retract(*FACT, ruling=True).action == "updated"
    assert (store.read(*FACT), store.trust("web")) == before
    assert [claim.status for claim in store.why(*FACT).earlier_claims] == ["retracted"] * 2
    with pytest.raises(NotFound, match="No ruling stands"):
        store.retract(*FACT, ruling=True)
    for invalid_options in ({}, {"ruling": True, "value": "York"}):
        with pytest.raises(InvalidInput, match=r"ruling=True|source is missing"):
            store.retract(*FACT, **invalid_options)


def test_each_ruling_has_own_history_period(store, initial_version, clock, write_table):
    start_time = store.history(*FACT)[0].held_from
    write_ruling(store, summary="Rang them.")
    write_ruling(store, summary="Rang again.")
    store.import_claims(write_table("entity,key,ruling\nAcme,city,LEEDS\n"), rulings=True, source="bob")
    store.write(*FACT, "Hull", "pilot", confidence=10)
    store.retract(*FACT, ruling=True)
    periods = store.history(*FACT)
    assert [period.source for period in periods] == ["crm", "ann", "ann", "bob", "crm"]
    assert [period.summary for period in periods[1:3]] == ["Rang them.", "Rang again."]
    assert [period.held_from for period in periods] == [start_time, *[clock.now] * 4]


def test_rulings_sheet_checks_versions_and_can_be_reimported(store, write_table):
    for entity in "abc":
        store.write(entity, "k", "X", "left")
        store.write(entity, "k", "Y", "right")
    write_review_sheet(sheet := io.StringIO(), store.review())
    rows = {row["entity"]: row for row in csv.DictReader(io.StringIO(sheet.getvalue()))}

    def import_sheet():
        writer = csv.DictWriter(buffer := io.StringIO(), rows["a"])
        writer.writeheader()
        writer.writerows(rows.values())
        return store.import_claims(write_table(buffer.getvalue()), rulings=True)

    rows["a"]["ruling"] = "Y"
    assert import_sheet().claims == 1
    rows["b"]["ruling"] = rows["c"]["ruling"] = "X"
    store.write("c", "k", "Z", "right")
    with pytest.raises(
        EvidenceChanged, match=r"(?s)for 1 ruling .*row \d, 'k' of 'c': 'right' said something"
    ):
        import_sheet()
    assert store.why("b", "k").ruling is None
    rows["c"]["evidence_version"] = ""
    result = import_sheet()
    assert (result.claims, result.warnings) == (2, ["Skipped 1 ruling that you had already made."])


def test_cli_passes_evidence_version_and_retracts_ruling(cli):
    cli("write", *FACT, "Leeds", "--source", "crm")
    version = cli("why", *FACT, "--json").json["evidence_version"]
    assert f"--evidence-version {version}" in cli("why", *FACT).out
    ruling_command = ("write", *FACT, "York", "--source", "ann", "--force", "--evidence-version", version)
    assert cli(*ruling_command).code == 0
    result = cli(*ruling_command)
    assert (result.code, "'ann' ruled" in result.err) == (1, True)
    assert cli("retract", *FACT, "--ruling", "--json").json["belief"]["value"] == "Leeds"
    assert [cli("retract", *FACT, *flags).code for flags in (["--ruling"], [])] == [1, 2]
