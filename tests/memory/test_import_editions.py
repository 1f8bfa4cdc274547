"""Dated rows, and the checks and the report of an import with `replace`."""

import io

import pytest

from beliefkit import InvalidInput

WIDE_OPTIONS = {"wide": True, "entity_column": "id"}
FOUR_ROWS = "id,city / A,Hull / B,York / C,Bath / D,Ely"


def import_text(store, text, source="feed", **options):
    return store.import_claims(io.StringIO(text.replace(" / ", "\n")), source=source, **options)


def get_row_counts(result):
    return result.rows_added, result.rows_removed, result.rows_changed


@pytest.mark.through_clients
def test_cut_off_edition_is_refused_until_allowed(store):
    import_text(store, FOUR_ROWS, **WIDE_OPTIONS)
    export_before = store.export(claims=True)
    for dry_run in (True, False):
        with pytest.raises(InvalidInput, match=r"lacks 3 of the 4 rows that 'feed' has.*allow_shrink"):
            import_text(store, "id,city / A,Leeds", replace=True, allow_older=True, dry_run=dry_run)
    assert (store.export(claims=True), len(store.imports())) == (export_before, 1)
    assert get_row_counts(import_text(store, "id,city / A,Leeds", replace=True, allow_shrink=True)) == (
        0,
        3,
        1,
    )


@pytest.mark.through_clients
def test_older_edition_is_refused_until_allowed(store):
    import_text(store, "id,city / A,Hull", observed_at="2024-06-01", **WIDE_OPTIONS)
    with pytest.raises(
        InvalidInput, match=r"date is 2024-01-01, and that edition is dated 2024-06-01.*allow_older"
    ):
        import_text(store, "id,city / A,York", observed_at="2024-01-01", replace=True, allow_shrink=True)
    assert store.read("A", "city").value == "Hull"
    import_text(store, "id,city / A,York", observed_at="2024-01-01", replace=True, allow_older=True)
    assert store.read("A", "city").value == "York"


def test_half_of_the_rows_may_be_dropped(store):
    import_text(store, FOUR_ROWS, **WIDE_OPTIONS)
    assert get_row_counts(import_text(store, "id,city / A,Hull / B,York", replace=True)) == (0, 2, 0)


def test_added_rows_do_not_hide_dropped_rows(store):
    import_text(store, FOUR_ROWS, **WIDE_OPTIONS)
    with pytest.raises(InvalidInput, match="lacks 4 of the 4 rows"):
        import_text(store, FOUR_ROWS.lower(), replace=True)


def test_each_source_of_a_long_table_is_checked(store):
    header = "entity,key,value,source / A,x,1,a / A,y,1,a / A,z,1,a / B,x,1,a / A,x,1,b"
    import_text(store, f"{header} / A,y,1,b / A,z,1,b", source=None)
    with pytest.raises(InvalidInput, match="lacks 2 of the 3 rows that 'b' has"):
        import_text(store, header, source=None, replace=True)


def test_new_column_is_reported_once(store):
    import_text(store, FOUR_ROWS, **WIDE_OPTIONS)
    result = import_text(store, "id,city,zip / A,Leeds,1 / B,York,2 / C,,3 / E,Rye,4", replace=True)
    assert (get_row_counts(result), result.new_keys) == ((1, 1, 2), ["zip"])
    assert [(change.entity, change.key) for change in result.changes] == [(e, "city") for e in "ACDE"]


def test_blank_date_does_not_date_an_edition(store, clock):
    import_text(store, "id,city,updated_at / A,Hull,2024-03-01 / B,York,", **WIDE_OPTIONS)
    clock.advance(days=1)
    with pytest.raises(InvalidInput, match="older than the edition"):
        import_text(store, "id,city,updated_at / A,Bath,2024-02-01 / B,York,", replace=True)
    result = import_text(store, "id,city,updated_at / A,Hull,2024-04-01 / B,York,2024-01-01", replace=True)
    assert get_row_counts(result) == (0, 0, 0)


def test_allowing_needs_replace(store):
    with pytest.raises(InvalidInput, match="allow_shrink=True applies only with replace=True"):
        import_text(store, FOUR_ROWS, allow_shrink=True, **WIDE_OPTIONS)


@pytest.mark.parametrize("heading", ["Updated At", "last_modified"])
def test_updated_at_dates_a_row(store, clock, heading):
    today = f"{clock():%Y-%m-%d}"
    for source, row in (("a", "old@x,2019-01-01"), ("b", "old@x,2019-02-01"), ("c", f"new@x,{today}")):
        import_text(store, f"id,email,{heading} / A,{row}", source, **WIDE_OPTIONS)
    assert store.read("A", "email").value == "new@x"
    assert store.read("A", heading) is None


def test_updated_at_can_stay_a_key(store):
    text = "id,email,updated_at / A,a@x,soon"
    with pytest.raises(InvalidInput, match=r"row 2, column 'updated_at': .*To import it as a key"):
        import_text(store, text, **WIDE_OPTIONS)
    import_text(store, text, column=["updated_at"], **WIDE_OPTIONS)
    assert store.read("A", "updated_at").value == "soon"


def test_later_dated_file_wins(store, clock):
    def build_table(changed_value):
        return " / ".join(["id,ceo", *(f"{n},{changed_value if n < 8 else 'same'} {n}" for n in range(50))])

    import_text(store, build_table("old"), "crm", observed_at=f"{clock().year - 3}-01-01", **WIDE_OPTIONS)
    import_text(store, build_table("new"), observed_at=clock(), **WIDE_OPTIONS)
    assert [store.read(str(n), "ceo").value for n in range(8)] == [f"new {n}" for n in range(8)]
