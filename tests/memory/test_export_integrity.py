"""A claims export of any size is either imported completely or rejected."""

import io
import tracemalloc

import pytest

from beliefkit import InvalidInput, Store
from beliefkit.common import limits
from beliefkit.memory.exporters import pagination
from beliefkit.tables import input_buffer

FORMATS = ["jsonl", "csv", "json"]


@pytest.fixture
def populated_store(clock):
    with Store(":memory:", clock=clock) as store:
        for n in range(9):
            store.write(f"e{n % 3}", "k", f"two\nlines é {n}", f"s{n % 2}")
        store.retract("e0", "k", "s0")
        store.trust("s1", 0.4)
        yield store


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("by_path", [True, False])
def test_export_is_exempt_from_file_size_limit(populated_store, tmp_path, monkeypatch, format, by_path):
    populated_store.export(path := tmp_path / f"all.{format}", claims=True)
    monkeypatch.setattr(limits, "FILE_BYTES", 2_000)
    monkeypatch.setattr(input_buffer, "_BLOCK_BYTES", 1_500)
    copy = populated_store.namespace("copy")
    copy.import_claims(path if by_path else io.StringIO(path.read_bytes().decode(), newline=""))
    assert copy.export(claims=True) == populated_store.export(claims=True)
    assert copy.import_claims(path).already_imported
    with pytest.raises(InvalidInput, match="over the limit"):
        copy.import_claims(io.StringIO("entity,key,value,source\n" + "a,b,c,d\n" * 500))


@pytest.mark.parametrize("format", FORMATS)
def test_truncated_export_is_rejected(populated_store, format):
    text = populated_store.export(claims=True, format=format).rstrip()
    line_ends = [index + 1 for index, character in enumerate(text) if character == "\n"]
    with Store(":memory:") as copy:
        for end in {*line_ends, *range(len(text) - 12, len(text))}:
            with pytest.raises(InvalidInput):
                copy.import_claims(io.StringIO(text[:end], newline=""))
        assert copy.beliefs() == []


def test_partial_export_is_reported_and_exports_can_be_concatenated(populated_store):
    lines = populated_store.export(claims=True).splitlines(keepends=True)
    with Store(":memory:") as copy:
        with pytest.raises(InvalidInput, match="truncated: it has 6 rows"):
            copy.import_claims(io.StringIO("".join(lines[:6])))
        (warning,) = copy.import_claims(io.StringIO("".join(lines[6:])), dry_run=True).warnings
        assert "4 of the 10 rows" in warning
        joined = copy.export(claims=True) + "".join(lines)
        assert copy.import_claims(io.StringIO(joined)).claims == 9


@pytest.mark.parametrize("format", FORMATS)
def test_empty_export_can_be_imported(format):
    with Store(":memory:") as store:
        result = store.import_claims(io.StringIO(store.export(claims=True, format=format), newline=""))
    assert (result.claims, result.settings, result.warnings) == (0, 0, [])


def test_export_buffers_one_page_at_a_time(populated_store, tmp_path, monkeypatch):
    for n in range(40):
        populated_store.write(f"large{n % 20}", "k", f"{n}" + "." * 50_000, "s0")
    before = populated_store.export(claims=True), populated_store.export()
    monkeypatch.setattr(pagination, "_PAGE_BYTES", 1_000)
    for claims, expected in zip((True, False), before, strict=True):
        tracemalloc.start()
        populated_store.export(tmp_path / "out", claims=claims)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (tmp_path / "out").read_text() == expected
        assert peak < len(expected) / 2


def test_tied_hits_are_ordered_by_name_after_export(make_store):
    store, copy = make_store(), make_store()
    names = [f"e{n * 37 % 60:02}" for n in range(60)]
    store.write_many(
        {"entity": name, "key": "k", "value": "late" if name > "e45" else "tea", "source": "s"}
        for name in names
    )
    copy.import_claims(io.StringIO(store.export(claims=True)))
    for target_store in (store, copy):
        assert [hit.entity for hit in target_store.search("tea", limit=2, offset=1)] == ["e01", "e02"]
        assert [hit.entity for hit in target_store.search("late", limit=2)] == ["e46", "e47"]
