"""Dates, preferred sources, groups and rulings in `combine`, and the recipe that states them."""

import random
import tomllib

import pytest
from openpyxl import load_workbook

from beliefkit import InvalidInput, combine
from tests.memory.test_combine import generate_tables


@pytest.fixture
def write_files(tmp_path, monkeypatch):
    """Return a function that writes CSV files, in which " / " separates rows, and returns their names."""
    monkeypatch.chdir(tmp_path)

    def write(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.csv").write_text(text.replace(" / ", "\n") + "\n")
        return [f"{name}.csv" for name in texts]

    return write


def run_recipe(tmp_path, text, files):
    (tmp_path / "recipe.toml").write_text('on = "id"\n' + text)
    return combine(files, recipe="recipe.toml")


def list_rows(result):
    return [list(row.values()) for row in result.table]


def test_preferred_source_wins_uncontested_and_others_fill_its_blanks(write_files):
    files = write_files(a="id,v / A,x / B,p", b="id,v / A,x / B,q", c="id,v / A,y / B,")
    result = combine(files, on="id", prefer=["c", "b"])
    assert list_rows(result) == [["A", "y"], ["B", "q"]]
    assert [conflict["contested"] for conflict in result.conflicts] == [False, False]


def test_preferred_source_keeps_its_own_value_within_tolerance(write_files):
    files = write_files(a="id,weight_kg / A,1000", b="id,weight_kg / A,1000", c="id,weight_kg / A,1004")
    assert list_rows(combine(files, on="id", prefer="c")) == [["A", 1004]]


def test_rule_is_set_by_column(write_files, tmp_path):
    row = "id,u,v,w,updated_at / A,{0},{0},{0},{1}".format
    files = write_files(a=row("x", "2025-01-01"), b=row("x", "2025-01-02"), c=row("y", "2025-01-03"))
    files += write_files(d=row("z", "2024-12-31"))
    result = run_recipe(tmp_path, '[columns.v]\nrule = "newest"\n[columns.w]\nprefer = "d"', files)
    assert list_rows(result) == [["A", "x", "y", "z", "2025-01-03"]]


@pytest.mark.parametrize(
    "options",
    [{"map": {"observed_at": "seen"}}, {"observed_at": {"a": "2019-01-01", "b": "2026-01-01"}}],
)
def test_rows_are_dated_by_option(write_files, options):
    files = write_files(a="id,v,seen / A,old,2019-01-01", b="id,v,seen / A,new,2026-01-01")
    assert combine(files, on="id", **options).table[0]["v"] == "new"


def test_future_date_does_not_date_its_row(write_files):
    files = write_files(
        a="id,v,updated / A,x,2026-01-01 / B,x,2020-01-01",
        b="id,v,updated / A,y,2999-01-01 / B,y,1767225600 / C,y,2026-01-01",
    )
    result = combine(files, on="id")
    assert [row["v"] for row in result.table] == ["x", "y", "y"]
    assert "is in the future" in result.warnings[0]


def test_group_takes_no_value_from_contradicting_row(write_files):
    files = write_files(
        a="id,ship_street,ship_city,ship_zip / A,1 Mill Rd,Leeds, / B,2 Elm St,Hull,",
        b="id,ship_street,ship_city,ship_zip / A,1 Mill Rd,Leeds, / B,2 Elm St,,HU1",
        c="id,ship_street,ship_city,ship_zip / A,9 High St,York,YO1",
        d="id,ship_street,ship_city,ship_zip / A,1 Mill Rd,Leeds,",
    )
    result = combine(files, on="id", prefer="a", out="out.xlsx")
    assert list_rows(result) == [["A", "1 Mill Rd", "Leeds", None], ["B", "2 Elm St", "Hull", "HU1"]]
    (blank,) = (conflict for conflict in result.conflicts if conflict["key"] == "ship_zip")
    assert (blank["value"], blank["alternatives"][:3]) == (None, "YO1")


def test_grouped_values_never_contradict_their_rows():
    rng, keys = random.Random(0), ("street", "city", "zip")
    tables = {
        source: [{"id": n} | {key: rng.choice(["p", "q", "r", None]) for key in keys} for n in range(200)]
        for source in "abc"
    }
    for row in combine(tables, on="id").table:
        inputs = [rows[int(row["id"])] for rows in tables.values()]
        consistent = [item for item in inputs if all(item[key] in (None, row[key]) for key in keys)]
        assert all(any(item[key] == row[key] for item in consistent) for key in keys if row[key])
        assert any(row[key] for key in keys) == any(item[key] for item in inputs for key in keys)


def test_rulings_typed_into_workbook_overrule_sources(write_files):
    files = write_files(a="id,city,staff / A,Leeds,10 / B,York,", b="id,city,staff / A,Hull,12 / B,Bath,")
    combine(files, on="id", out="out.xlsx")
    book = load_workbook("out.xlsx")
    for row in book["Conflicts"].iter_rows(min_row=2):
        row[-1].value = {("A", "city"): "Hull", ("A", "staff"): "1,100"}.get((row[0].value, row[1].value))
    book["Conflicts"].append(["B", "staff", *[None] * 5, 7])
    book["Conflicts"].append(["Gone", "city", *[None] * 5, "Ely"])
    book.save("checked.xlsx")
    result = combine(files, on="id", rulings="checked.xlsx", save_recipe="recipe.toml")
    assert list_rows(result) == [["A", "Hull", 1100], ["B", "York", 7]]
    assert [(row["probability"], row["contested"]) for row in result.conflicts][1:] == [(1, False)] * 2
    assert result.warnings == ["These rulings are for no cell of the table: 'Gone: city'."]
    assert [row["source"] for row in result.sources] == ["a", "b"]
    assert combine(recipe="recipe.toml").table == result.table
    with pytest.raises(InvalidInput, match="one of the tables to read"):
        combine(recipe="recipe.toml", out="checked.xlsx")


def test_recipe_replays_what_later_files_do_not_show(write_files, cli, tmp_path, caplog):
    write_files(
        crm="Firm;Staff;Founded;City / Acme;1.200,5;25/12/2001;TBD / Birch;85;01/02/2003;York",
        erp="Acme,1200.5,Leeds / Birch,85,York",
    )
    (tmp_path / "jobs").mkdir()
    first = cli(
        *("combine", "crm.csv", "erp.csv", "--on", "Firm", "--on", "column 1", "--header-rows", "erp=0"),
        *("--column", "Staff=column 2", "--column", "City=column 3", "--save-recipe", "jobs/recipe.toml"),
    )
    recipe = tomllib.loads((tmp_path / "jobs/recipe.toml").read_text())
    assert recipe["sources"][0]["file"] == "../crm.csv"
    assert recipe["sources"][0]["formats"] == {"Staff": "decimal-comma", "Founded": "dmy"}
    assert recipe["columns"]["City"] == {"type": "text", "placeholders": ["TBD"], "rule": "evidence"}
    assert cli("combine", "--recipe", "jobs/recipe.toml").out == first.out

    write_files(erp_w2="Acme,1300,Hull", crm_w2="Firm,Staff,Founded,City,Tier / Acme,1.300,03/04/2001,N/A,x")
    second = cli("combine", "erp_w2.csv", "crm_w2.csv", "--recipe", "jobs/recipe.toml")
    assert second.out.splitlines() == ["Firm,Staff,Founded,City,Tier", "Acme,1300,2001-04-03,Hull,x"]
    assert "'Tier' are not in the recipe" in caplog.text


def test_saved_recipe_is_fixed_point(tmp_path):
    tables, first, second = generate_tables(2), tmp_path / "first.toml", tmp_path / "second.toml"
    result = combine(tables, on="id", save_recipe=first)
    replayed = combine(tables, recipe=first, save_recipe=second)
    assert (replayed.table, replayed.conflicts) == (result.table, result.conflicts)
    assert first.read_text() == second.read_text()


def test_recipe_sets_type_and_placeholders_of_one_column(write_files, tmp_path):
    files = write_files(a="id,u,v,w,x / A,none,none,TBD,100", b="id,u,v,w,x / A,p,q,r,104")
    result = run_recipe(
        tmp_path,
        '[columns]\nu.placeholders = ["none"]\nw.detect_placeholders = false\n'
        'x = {type = "measurement", within = "5%"}',
        files,
    )
    assert result.table == [{"id": "A", "u": "p", "v": "none", "w": "TBD", "x": 100}]
    assert [conflict["key"] for conflict in result.conflicts] == ["v", "w"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mach = true", "key mach is unknown. Did you mean match?"),
        ('match = "yes"', "key match cannot be 'yes'"),
        ("version = 2", "key version must be 1"),
        ('[columns."a b"]\ntype = "cash"', "key columns.\"a b\".type cannot be 'cash'"),
        ("[columns.v]\nwithin = []", "key columns.v.within cannot be []"),
        ('[columns.v]\ntype = "money"\nunit = "kg"', "key columns.v is invalid. unit needs type"),
        ('[columns.v]\nrule = "newest"', "key columns.v.rule is 'newest', but no row has a date"),
        ('[columns.v]\nprefer = "z"', "key columns.v.prefer names 'z', but the sources are 'a'"),
        ('[[sources]]\nfile = "a.csv"', "key sources[0].name is missing"),
        ('[groups.g]\ncolumns = ["v"]', "key groups.g.columns cannot be"),
        ('[groups.g]\ncolumns = ["v", "w"]\n[columns.v]\nprefer = "a"', "key columns.v.prefer has no effect"),
        ("[columns", "is not TOML"),
    ],
)
def test_invalid_recipe_error_names_key(write_files, tmp_path, text, message):
    with pytest.raises(InvalidInput) as error:
        run_recipe(tmp_path, text, write_files(a="id,v,w / A,1,2"))
    assert message in str(error.value)


def build_names(*templates):
    """Return one table for each of `templates`, which has one format string for every third row."""
    return [[{"id": n, "v": forms[n % 3].format(n)} for n in range(90)] for forms in templates]


def test_shortened_values_support_full_value_if_sources_often_omit_words():
    full, short = "Drive {} Pro", "Drive {}"
    tables = build_names((full, full, short), (short, full, short), (full, short, full))
    result = combine(tables, on="id")
    assert [row["v"] for row in result.table] == [full.format(n) for n in range(90)]
    assert {row["entity"] for row in result.conflicts if row["contested"]} == set(map(str, range(2, 90, 3)))


@pytest.mark.parametrize(
    ("templates", "expected"),
    [
        ([["Drive {}"] * 3, ["Drive {}"] * 3, ["Drive {} (sale)"] * 3], "Drive 2"),
        (
            [["Not open"] * 2 + ["Open"], ["Open", "Not open", "Open"], ["Not open", "Open", "Not open"]],
            "Open",
        ),
    ],
    ids=["one_source_adds_words", "categories"],
)
def test_longer_value_gains_nothing_otherwise(templates, expected):
    assert combine(build_names(*templates), on="id").table[2]["v"] == expected


@pytest.mark.parametrize(("error_count", "expected"), [(2, "first"), (30, "second")])
def test_record_breaks_tie_only_if_difference_is_beyond_chance(error_count, expected):
    rows = [{"id": n, "v": f"v {n}"} for n in range(100)]
    first = [row | {"v": f"wrong {n}"} if n < error_count else row for n, row in enumerate(rows)]
    tables = [[*first, {"id": "tie", "v": "first"}], [*rows, {"id": "tie", "v": "second"}], rows]
    assert combine(tables, on="id").table[-1]["v"] == expected
