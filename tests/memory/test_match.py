import csv
import io
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import InvalidInput, Store
from beliefkit.memory.matching.entities import match_entities
from beliefkit.memory.matching.groups import keepers
from beliefkit.memory.matching.keys import match_keys
from beliefkit.memory.matching.profiles import Pair, Profile
from tests.exports import is_empty

OLD = """name,capital,currency,domain,people
Peru,Lima,PEN,.pe,29907003
Burma,Naypyidaw,MMK,.mm,53414374
Ivory Coast,Yamoussoukro,XOF,.ci,21058798
Czech Republic,Prague,CZK,.cz,10476000
Niger,Niamey,XOF,.ne,15878271
Guinea,Conakry,GNF,.gn,10324025
Kenya,Nairobi,KES,.ke,40046566
"""
NEW = """name,capital,currency,domain,people
Peru,Lima,PEN,.pe,31989256
Myanmar,Naypyidaw,MMK,.mm,53708395
Côte d’Ivoire,Yamoussoukro,XOF,.ci,25069229
Czechia,Praha,CZK,.cz,10476000
Nigeria,Abuja,NGN,.ng,195874740
Guinea-Bissau,Bissau,XOF,.gw,1874309
Kenya,Nairobi,KES,.ke,41393010
"""
SAME = {("Burma", "Myanmar"), ("Ivory Coast", "Côte d’Ivoire"), ("Czech Republic", "Czechia")}


@pytest.fixture
def load(store, table):
    def both(old=OLD, new=NEW):
        for source, text in (("old", old), ("new", new)):
            store.import_claims(table(text), wide=True, entity_column="name", source=source)
        return store

    return both


def likely(matches):
    return {(each.a, each.b) for each in matches if each.probability >= 0.5}


def test_entities_are_matched_by_their_values_and_not_by_names_alone(load):
    store = load()
    before = store.export(claims=True)
    matches = store.match()
    assert likely(matches) == SAME
    burma = next(each for each in matches if each.a == "Burma")
    assert burma.reason.startswith("Names differ; same capital, currency, domain")
    assert (burma.b_values["capital"], burma.merged) == ("Naypyidaw", False)
    assert store.export(claims=True) == before


def test_apply_merges_the_likely_pairs_and_their_votes_meet(load):
    store = load()
    assert {(each.a, each.b) for each in store.match(apply=True) if each.merged} == SAME
    belief = store.read("Czechia", "capital")
    assert (belief.entity, len(belief.alternatives)) == ("Czech Republic", 1)
    assert not likely(store.match())


def test_names_that_differ_only_in_spelling_are_matched_though_their_values_conflict(store):
    store.write("Acme Corp", "owner", "Dana", "crm")
    store.write("ACME Corp.", "owner", "Lee", "crm")
    store.write("Acme Corporation", "tier", "gold", "sales")
    store.write("Globex Corp", "tier", "gold", "crm")
    store.match(apply=True)
    assert {belief.entity for belief in store.read_all("Acme Corporation")} == {"Acme Corp"}
    assert store.read("ACME Corp.", "tier").value == "gold"
    assert store.read("Globex Corp", "owner") is None


def test_keys_are_matched_by_values_or_by_name(load):
    store = load(new=NEW.replace("capital,currency,domain,people", "seat,Currency Code,tld,inhabitants"))
    assert ("currency", "Currency Code") in likely(store.match(keys=True))
    for pair in SAME:
        store.merge(*pair)
    assert likely(store.match(keys=True, apply=True)) == {
        *(("capital", "seat"), ("currency", "Currency Code"), ("domain", "tld"), ("people", "inhabitants"))
    }
    assert store.read("Peru", "seat").key == "capital"


def test_columns_side_by_side_or_of_other_years_are_not_one(load):
    rows = "".join(f"firm {n},{n}00 High St,{n}00 High St,{n * 37}\n" for n in range(1, 9))
    other = "".join(f"firm {n},{n * 900}\n" for n in range(1, 9))
    assert not likely(
        load("name,billing,shipping,sales 2020\n" + rows, "name,sales 2024\n" + other).match(keys=True)
    )


def test_matching_creates_no_database(tmp_path):
    with Store(tmp_path / "none.db") as store:
        assert store.match(apply=True) == store.match(keys=True) == []
        assert not store.exists()


def test_a_checked_sheet_merges_and_its_refusals_are_kept_until_forgotten(load, table, fresh):
    store = load()
    sheet = table("A;B;Same\nBurma;Myanmar;No\nNiger;Nigeria;\nCzechia;Czech Republic;YES\n")
    assert store.import_claims(sheet, matches=True, dry_run=True).merged == 1
    assert likely(store.match()) == SAME
    result = store.import_claims(sheet, matches=True)
    assert (result.merged, result.refused) == (1, 1)
    assert store.read("Czech Republic", "domain").entity == "Czechia"
    left = {("Ivory Coast", "Côte d’Ivoire")}
    assert likely(store.match()) == left

    for format in ("jsonl", "csv"):
        restored = fresh()
        restored.import_claims(table(store.export(claims=True, format=format), f"backup.{format}"))
        assert {frozenset(pair) for pair in likely(restored.match())} == set(map(frozenset, left))

    store.merge("Union of Burma", "Burma")
    assert likely(store.match()) == left
    store.forget("Burma")
    assert "Burma" not in store.export(claims=True)
    restored.forget(all=True)
    assert is_empty(restored)


def test_a_yes_takes_back_a_refusal(load, table):
    store = load()
    for answer in ("no", "yes"):
        store.import_claims(table(f"a,b,same\nBurma,Myanmar,{answer}\n"), matches=True)
    store.unmerge("Myanmar")
    assert likely(store.match()) == SAME


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Niger,Nigeria,maybe,", "row 3: The answer 'maybe' is neither yes nor no"),
        ("Kenia,Peru,no,", "no entity 'Kenia'. Did you mean 'Kenya'"),
        ("Kenya,Peru,no,key", "no key 'Kenya'"),
        ("Peru,Peru,yes,", "Both names are 'Peru'"),
        ("Myanmar,Peru,yes,\nPeru,Burma,no,", "row 4: .* rows marked yes would merge them"),
    ],
)
def test_a_bad_sheet_changes_nothing(load, table, rows, message):
    store = load()
    before = store.export(claims=True)
    with pytest.raises(InvalidInput, match=message):
        store.import_claims(table(f"a,b,same,kind\nBurma,Myanmar,yes,\n{rows}\n"), matches=True)
    assert store.export(claims=True) == before


def test_the_command_writes_a_sheet_that_it_reads_back(tmp_path, table, capsys):
    from beliefkit.cli.main import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([*map(str, arguments), "--db", str(tmp_path / "cli.db")])
        assert not stopped.value.code
        return capsys.readouterr().out

    run("write", "firm", "=Account Owner", "Dana", "--source", "crm")
    run("write", "firm", "account_owner", "Lee", "--source", "sales")
    assert "1 pair, 1 likely" in run("match", "--keys")
    sheet = run("match", "--keys", "--format", "csv")
    assert next(csv.DictReader(io.StringIO(sheet)))["a"] == "'=Account Owner"
    assert "1 name merged" in run("import", table(sheet.rstrip() + "yes\n"), "--matches")
    assert "No two keys" in run("match", "--keys")


def people(count, seed):
    pick = random.Random(seed)

    def word():
        return "".join(pick.choice("bdfgklmnprstvz") + pick.choice("aeiou") for _ in range(3))

    return [
        {"name": f"{word()} {word()}", "street": f"{word()} road", "phone": str(pick.randrange(10**8))}
        for _ in range(count)
    ]


def profiles(rows, source, prefix, typo=False):
    def spelled(key, value):
        return value[:2] + value[3:] if typo and key == "name" else value

    return [
        Profile(
            f"{prefix}{n}", frozenset([source]), {key: [spelled(key, value)] for key, value in row.items()}
        )
        for n, row in enumerate(rows)
    ]


def found(everyone):
    return {(pair.a, pair.b) for pair in match_entities(everyone) if pair.probability >= 0.5}


@pytest.mark.parametrize("shared", [0, 1, 10, 100])
@pytest.mark.parametrize("second_source", [1, 2], ids=["one table", "two tables"])
def test_only_the_shared_rows_are_matched_however_many_they_are(shared, second_source):
    first = people(100, 1)
    second = [*first[:shared], *people(100 - shared, 2)]
    everyone = profiles(first, 1, "a") + profiles(second, second_source, "b", typo=shared > 1)
    assert found(everyone) == {(n, 100 + n) for n in range(shared)}


def test_rows_with_one_equal_figure_are_not_duplicates():
    figures = [*range(1000, 9000, 97), 1000]
    assert not found(profiles([{"staff": str(each)} for each in figures], 1, "row"))


def test_a_chain_joins_neither_a_refused_pair_nor_two_rows_of_one_source():
    three = [Profile(str(n), frozenset([n]), {}) for n in range(3)]
    chain = [Pair(0, 1, 0.7, ""), Pair(1, 2, 0.9, "")]
    assert keepers(three, chain, []) == {0: 0, 1: 0, 2: 0}
    assert keepers(three, chain, [(0, 2)]) == {0: 0, 1: 1, 2: 1}
    assert keepers([*three[:2], three[0]], chain, []) == {0: 0, 1: 1, 2: 1}


def test_any_text_gives_distinct_pairs_with_probabilities_and_reasons():
    texts = st.sampled_from(["", "0", "-", "Acme", "acme ltd", "東京", "1e999", "9" * 400]) | st.text(
        max_size=6
    )
    values = st.dictionaries(texts, st.lists(texts, min_size=1, max_size=2), min_size=1, max_size=3)
    one = st.builds(Profile, texts.filter(str.strip), st.frozensets(st.integers(1, 3), min_size=1), values)
    seen = []

    @settings(max_examples=40, derandomize=True, deadline=None)
    @given(st.lists(one, min_size=2, max_size=7, unique_by=lambda each: each.name))
    def check(everyone):
        for matcher in (match_entities, match_keys):
            pairs = matcher(everyone, {(0, 1)})
            assert len({pair[:2] for pair in pairs} - {(0, 1)}) == len(pairs)
            assert all(pair.a < pair.b and 0.1 <= pair.probability <= 1 and pair.reason for pair in pairs)
            seen.extend(pairs)

    check()
    assert seen
