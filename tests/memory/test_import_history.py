"""Repeated imports from one source: `replace`, saved options, the import list and `undo`."""

import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import InvalidInput, NotFound

WIDE_OPTIONS = {"wide": True, "entity_column": "id"}


def import_text(store, text, source="a", **options):
    return store.import_claims(io.StringIO(text.replace(" / ", "\n")), source=source, **options)


def get_belief_values(store):
    return {(row["entity"], row["key"]): row["value"] for row in map(json.loads, store.export().splitlines())}


def test_replace_withdraws_dropped_claims_and_keeps_rulings(store, clock):
    store.schema("cur", many=True)
    import_text(store, "id,cur,pop,old / HR,HRK,4,x / YU,YUM,23, / SI,EUR,2,", **WIDE_OPTIONS)
    store.write("YU", "pop", "22", source="a", force=True)
    clock.advance(days=1)
    export_before, new_csv = store.export(claims=True), "id,cur,pop / HR,EUR,4 / SI,EUR,"
    preview = import_text(store, new_csv, replace=True, dry_run=True)
    assert (store.export(claims=True), len(store.imports()), preview.dry_run) == (export_before, 1, True)
    result = import_text(store, new_csv, replace=True)
    assert get_belief_values(store) == {
        ("HR", "cur"): ["EUR"],
        ("HR", "pop"): "4",
        ("SI", "cur"): ["EUR"],
        ("YU", "pop"): "22",
    }
    assert (result.withdrawn, result.changes) == (5, preview.changes)
    assert [tuple(dict(change).values()) for change in result.changes][:2] == [
        ("HR", "cur", ["HRK"], ["EUR"]),
        ("HR", "old", "x", None),
    ]
    assert "no values for 'old'" in result.warnings[-1]


def test_replace_applies_previously_imported_file(store):
    for value in "12":
        import_text(store, f"id,v / A,{value}", **WIDE_OPTIONS, observed_at="2025")
    skipped_result = import_text(store, "id,v / A,1", **WIDE_OPTIONS, observed_at="2025")
    assert skipped_result.already_imported and "replace=True" in skipped_result.warnings[0]
    import_text(store, "id,v / A,1", **WIDE_OPTIONS, observed_at="2025", replace=True)
    assert get_belief_values(store) == {("A", "v"): "1"}


def test_replace_includes_rows_with_known_request_ids(store):
    for rows in ("A,v,1,r1 / B,v,2,r2", "B,v,2,r2", "A,v,1,r1 / B,v,2,r2"):
        import_text(store, f"entity,key,value,request_id / {rows}", replace=True)
    assert get_belief_values(store) == {("A", "v"): "1", ("B", "v"): "2"}
    for _ in range(3):
        store.undo()
    assert import_text(store, "entity,key,value,request_id / A,v,1,r1").claims == 1


def test_import_without_replace_warns_about_remaining_claims(store):
    import_text(store, "id,v,w / A,1,1 / B,2,2", **WIDE_OPTIONS, observed_at="2025")
    (warning,) = import_text(store, "id,v / A,1", **WIDE_OPTIONS, observed_at="2025").warnings
    assert "still has 1 earlier claim" in warning
    assert import_text(store, "id,v / C,3", **WIDE_OPTIONS).warnings == []


def test_replace_rejects_empty_file_or_backup(store):
    import_text(store, "id,v / A,1", **WIDE_OPTIONS)
    for text, message in (("id,v / ", "contains no claims"), (store.export(claims=True), "is a backup")):
        with pytest.raises(InvalidInput, match=message):
            import_text(store, text, replace=True)
    assert get_belief_values(store) == {("A", "v"): "1"}


def test_import_options_are_saved_per_source_and_header(store):
    import_text(
        store,
        "id,Pop,x / A,1,x",
        **WIDE_OPTIONS,
        column={"pop": "Pop"},
        only=True,
        missing="?",
        confidence=95,
    )
    import_text(store, "id,Area / A,5", **WIDE_OPTIONS, column={"area": "Area"}, observed_at="2020")
    result = import_text(store, "id,Pop,x / B,2,x / C,?,x", source="A")
    assert "options of import 1: wide=True confidence=95.0 entity_column='id'" in result.warnings[0]
    import_text(store, "id,Pop,x / D,4,x", confidence=80)
    assert import_text(store, "entity,key,value / E,k,?").claims == 1
    assert [store.read(entity, "pop").confidence for entity in "BD"] == [95, 80]
    assert sorted(get_belief_values(store)) == [
        ("A", "area"),
        ("A", "pop"),
        ("B", "pop"),
        ("D", "pop"),
        ("E", "k"),
    ]
    with pytest.raises(InvalidInput, match=r"no column 'Pop'.*options of import 4"):
        import_text(store, "id,People / A,1")
    with pytest.raises(InvalidInput, match="wide=True entity_column='COLUMN'"):
        import_text(store, "id,Pop / A,1", source="b")


def test_undo_reverts_import_and_rulings_sheet(store):
    import_text(store, "id,v / A,1", **WIDE_OPTIONS)
    store.write("A", "v", "2", source="kim", force=True)
    import_text(store, "entity,key,ruling / A,v,3", source="lee", rulings=True)
    assert store.undo(dry_run=True).changes[0].after == "2"
    assert (store.read("A", "v").value, store.undo().number, store.read("A", "v").value) == ("3", 2, "2")
    assert [(record.claims, record.sources, bool(record.undone_at)) for record in store.imports()] == [
        (1, ["a"], False),
        (1, ["lee"], True),
    ]
    with pytest.raises(InvalidInput, match="already undone"):
        store.undo(2)
    with pytest.raises(NotFound):
        store.undo(3)
    store.undo(1)
    assert import_text(store, "id,v / A,1", **WIDE_OPTIONS).claims == 1


def test_forget_removes_names_from_import_list(store):
    import_text(store, "id,v,secret / A,1,x", **WIDE_OPTIONS, column=["v", "secret"])
    import_text(store, "id,v / B,1", "whistleblower", **WIDE_OPTIONS)
    store.forget("A", "secret")
    store.forget("B")
    assert [(record.number, record.options) for record in store.imports()] == [(1, {})]
    store.forget(all=True)
    assert store.imports() == []


def test_replace_imports_and_undo_commands(cli, write_table):
    import_flags = ["--wide", "--entity-column", "1", "--column", "Pop=v", "--source", "a"]
    assert cli("import", write_table("id,v\nA,1\n"), *import_flags, "--replace", "--dry-run").code == 0
    assert cli("undo").code == 1
    cli("import", write_table("id,v\nA,1\nB,2\n"), *import_flags)
    preview = cli("import", write_table("id,v\nA,3\n"), "--source", "a", "--replace", "--dry-run").out
    assert preview.endswith('  A Pop: "1" -> "3"\n  B Pop: "2" -> nothing\n')
    assert "--wide --entity-column 1 --column Pop=v" in cli("imports").out
    assert cli("undo", "1", "--json").json["claims"] == 2


CELL_VALUES = st.dictionaries(st.sampled_from("ABC"), st.sampled_from("123"), min_size=1)
IMPORT_SPECS = st.tuples(CELL_VALUES, st.booleans(), st.sampled_from(["2024", "2025", None]))


@settings(max_examples=20)
@given(st.lists(IMPORT_SPECS, min_size=2, max_size=4), st.booleans(), st.data())
def test_replace_keeps_only_new_file_and_undo_keeps_other_imports(make_store, clock, all_imports, many, data):
    def replay_imports(imports):
        store = make_store()
        store.schema("v", many=many)
        for values, replace, observed_at in imports:
            clock.advance(seconds=1)
            rows = [{"id": entity, "v": value} for entity, value in values.items()]
            # A distinct confidence prevents an import from being an exact duplicate of another.
            index = next(n for n, spec in enumerate(all_imports) if spec[0] is values)
            store.import_claims(
                rows,
                **WIDE_OPTIONS,
                source="a",
                replace=replace,
                allow_older=replace,
                allow_shrink=replace,
                observed_at=observed_at,
                confidence=50 + index,
            )
            if replace:
                assert get_belief_values(store) == {
                    (entity, "v"): [value] if many else value for entity, value in values.items()
                }
        return store

    undone_index = data.draw(st.integers(0, len(all_imports) - 1))
    store = replay_imports(all_imports)
    store.undo(undone_index + 1)
    assert get_belief_values(store) == get_belief_values(
        replay_imports(all_imports[:undone_index] + all_imports[undone_index + 1 :])
    )


def test_outvoted_change_in_newest_import_is_contested(store, write_table):
    def import_currency(source, currency, date):
        path = write_table(f"id,currency\nBGR,{currency}\n")
        store.import_claims(
            path, wide=True, entity_column="id", source=source, observed_at=date, replace=True
        )
        belief = store.read("BGR", "currency")
        return belief.value, belief.contested

    for source in "abcd":
        import_currency(source, "BGN", "2026-01-01")
    assert import_currency("a", "EUR", "2026-01-01T06:00") == ("BGN", True)
    assert import_currency("b", "BGN", "2026-02-01") == ("BGN", True)
    assert import_currency("c", "BGN", "2026-06-01") == ("BGN", False)
