"""Merging two entity or key names, and unmerging them."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import InvalidInput, NotFound, Store
from beliefkit.memory.core.names import normalize_name
from beliefkit.memory.store import suggest_similar_names
from tests.memory.test_promises import CLAIM_LISTS, ENTITIES, export_record, make_tie_free, write_claims

pytestmark = pytest.mark.through_clients

few_examples = settings(max_examples=15)


def write_under_two_names(store):
    store.write("Acme", "owner", "Dana", source="crm", observed_at="2024")
    store.write("ACME Holdings", "owner", "Lee", source="sales", request_id="r")
    store.write("ACME Holdings", "owner", "Kim", source="crm", observed_at="2020")
    store.write("ACME Holdings", "city", "Oslo", source="sales")
    store.reconcile()
    return store


def test_merge_combines_votes_with_one_per_source(store):
    result = write_under_two_names(store).merge("Acme", "ACME Holdings")
    assert (result.names, result.facts, result.contested) == (1, 2, 1)
    votes = {
        group.value: [backing.source for backing in group.sources]
        for group in store.why("Acme", "owner").values
    }
    assert votes == {"Dana": ["crm"], "Lee": ["sales"]}
    assert store.merge("Acme", "ACME Holdings").names == 0


def test_either_name_works_in_every_method(store, write_table):
    write_under_two_names(store).merge("Acme", "ACME Holdings")
    store.write("Acme", "town", "Oslo", source="web")
    store.merge("city", "town", key=True)
    alias_fact, canonical_fact = ("ACME Holdings", "town"), ("Acme", "city")
    assert store.write(*alias_fact, "Bergen", source="post").entity == "Acme"
    store.import_claims(write_table("entity,key,value,source\nACME Holdings,town,Bergen,tax\n"))
    for read_method in (store.read, store.why, store.history):
        assert read_method(*alias_fact) == read_method(*canonical_fact)
    assert len(store.read(*alias_fact).alternatives) == 1
    assert store.read_all(alias_fact[0]) == store.read_all(canonical_fact[0])
    assert store.search("oslo bergen", entity=alias_fact[0]) == store.search("oslo bergen") != []
    assert store.review(key="town") == store.review(key="city") != []
    assert store.schema("town", exact=True).key == "city"
    assert store.trust("tax", 0.9, key="town")[0].by_key["city"].reliability == 0.9
    assert store.write("ACME Holdings", "owner", "Lee", source="sales", request_id="r").warning is None
    store.owner("web", entity=alias_fact[0], key=alias_fact[1])
    assert store.read(*canonical_fact).decided_by == "owner"
    assert store.retract(*alias_fact, source="web").belief.decided_by == "score"
    assert store.forget(alias_fact[0]).facts == 2
    assert "acme" not in store.export(claims=True).lower()
    assert store.write("ACME holdings", "k", 1, source="a").warning is None


def test_unmerge_restores_later_claims_and_history(store):
    before = write_under_two_names(store).history("ACME Holdings", "city")
    store.merge("Acme", "ACME Holdings")
    store.write("ACME Holdings", "size", 5, source="crm")
    store.write("Acme", "founded", 1990, source="crm")
    store.unmerge("ACME Holdings")
    assert [belief.key for belief in store.read_all("ACME Holdings")] == ["city", "owner", "size"]
    assert [belief.key for belief in store.read_all("Acme")] == ["founded", "owner"]
    assert store.history("ACME Holdings", "city")[0].held_from == before[0].held_from
    assert store.why("Acme", "city") is None
    assert [hit.entity for hit in store.search("oslo")] == ["ACME Holdings"]


def test_merge_and_unmerge_include_nested_aliases(store):
    for name in "abc":
        store.write(name, name, 1, source="s")
    store.merge("b", "c")
    store.merge("a", "b")
    assert len(store.read_all("c")) == 3
    with pytest.raises(InvalidInput, match="already merged into 'a'"):
        store.merge("z", "c")
    store.unmerge("b")
    assert [(belief.entity, belief.key) for belief in store.read_all("c")] == [("b", "b"), ("b", "c")]


def test_unknown_name_error_suggests_similar_name(store):
    write_under_two_names(store)
    with pytest.raises(NotFound, match="Did you mean 'Acme'"):
        store.merge("acme", "Globex")
    with pytest.raises(NotFound, match="Use key=True if"):
        store.merge("owner", "city")
    with pytest.raises(InvalidInput):
        store.merge("owner", "city", key="owner")
    with pytest.raises(NotFound, match="was not merged"):
        store.unmerge("Acme")


def assign_keys(claims, keys):
    """Distribute `claims` over `keys`, so that both an entity merge and a key merge have facts to join."""
    return [{**claim, "key": key} for claim, key in zip(make_tie_free(claims), itertools.cycle(keys))]


MERGES = st.sampled_from([("f0", "f1", False), ("f1", "f0", False), ("k", "j", True)])


@few_examples
@given(claims=CLAIM_LISTS, pair=MERGES, many=st.booleans())
def test_merge_equals_writing_under_one_name(make_store, claims, pair, many):
    target_name, merged_name, is_key = pair
    field, claims = "key" if is_key else "entity", assign_keys(claims, "kjk")
    claims[0][field] = merged_name
    merged_store, reference_store = make_store(), make_store()
    for store in (merged_store, reference_store):
        store.schema("k", many=many)
    write_claims(merged_store, claims).merge(target_name, merged_name, key=is_key)
    write_claims(
        reference_store,
        [{**claim, field: target_name} if claim[field] == merged_name else claim for claim in claims],
    ).reconcile()
    assert merged_store.export() == reference_store.export() != ""


@few_examples
@given(claims=CLAIM_LISTS, pair=MERGES, format=st.sampled_from(["jsonl", "csv"]))
def test_unmerge_restores_beliefs_also_after_export(make_store, write_table, claims, pair, format):
    target_name, merged_name, is_key = pair
    claims = assign_keys(claims, "kjk")
    claims[0]["key" if is_key else "entity"] = merged_name
    store, copy = write_claims(make_store(), claims), make_store()
    store.reconcile()
    before = store.export()
    assert store.merge(target_name, merged_name, key=is_key).facts
    copy.import_claims(write_table(store.export(claims=True, format=format)))
    assert export_record(copy) == export_record(store)
    for target_store in (store, copy):
        target_store.unmerge(merged_name, key=is_key)
        assert target_store.export() == before
    for fact in itertools.product(ENTITIES, "kj"):
        assert copy.history(*fact) == store.history(*fact)


@pytest.mark.parametrize(
    ("known_name", "new_name"),
    [
        ("ACME Corp.", "Acme"),
        ("Account Owner", "account_owner"),
        ("D.G.I.A.", "dgia"),
        ("Côte d\u2019Ivoire", "Cote d'Ivoire"),
        ("004", "4"),
        ("12.0", "12"),
    ],
)
def test_similar_new_name_warns_once(known_name, new_name):
    with Store(":memory:") as store:
        assert store.write(known_name, known_name, "v", source="s").warning is None
        assert store.write(new_name, "k", "v", source="s").warning.startswith(
            f"The entity {new_name!r} is new"
        )
        assert "merge them" in store.write(new_name, new_name, "v", source="s").warning
        assert store.write(new_name, "j", "v", source="s").warning is None
        assert len(store.read_all(known_name)) == 1


def test_distinct_names_normalize_differently():
    names = ["1.2", "12", "C", "C++", "C#", "e1/1", "e11", "Inc", "Ltd", "🍵", "☕", "0", "10", "-"]
    assert len(set(map(normalize_name, names))) == len(names)


@pytest.mark.store_only("the hint is for the surfaces")
def test_failed_read_suggests_similar_names(store):
    store.write("repo/shop", "test_command", "make", source="s")
    assert suggest_similar_names(store, "shop", None) == " Did you mean 'repo/shop'?"
    assert suggest_similar_names(store, "repo/shop", "test-comand") == " Did you mean 'test_command'?"
    assert (
        suggest_similar_names(store, "zebra", None)
        == suggest_similar_names(store, "repo/shop", "test_command")
        == ""
    )


def test_merge_and_unmerge_commands(cli):
    cli("write", "Acme", "k", "X", "--source", "a")
    assert "looks like 'Acme'" in cli("write", "ACME", "k", "Y", "--source", "b").err
    assert "Did you mean" in cli("read", "Acne").err
    assert "1 now contested" in cli("merge", "Acme", "ACME").out
    assert cli("unmerge", "ACME", "--json").json["facts"] == 2
