"""Input that exceeds a limit is rejected within bounded memory, identically on both databases."""

import json
import random
import re
import resource
import zipfile
from pathlib import Path

import pytest

from beliefkit import InvalidInput, Store
from beliefkit.common import limits
from beliefkit.memory.core.names import normalize_name
from beliefkit.memory.extraction.keys import is_about_speaker, is_key_supported, is_speaker_subject
from beliefkit.soba import list_trials
from tests.memory.test_failures import run_in_subprocess

MEMORY_HEADROOM_BYTES = 400_000_000
CLAIM = {"entity": "e", "key": "k", "value": "v", "source": "a"}


def make_nested_list(depth):
    value = "core"
    for _ in range(depth):
        value = [value]
    return value


def make_exponential_list(depth):
    """Return a list that is small in memory but has `2 ** depth` items as JSON."""
    value = "leaf"
    for _ in range(depth):
        value = [value, value]
    return value


def write_text_file(path, text):
    path.write_text(text)
    return path


def write_sparse_file(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


def write_zip_bomb(path):
    book = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with book, book.open("xl/worksheets/sheet1.xml", "w") as sheet:
        for _ in range(limits.FILE_BYTES // 10**7 + 1):
            sheet.write(bytes(10**7))
    return path


def collect_errors_under_memory_limit(db, directory):
    circular = []
    circular.append(circular)
    long_text, header = "x" * 50_000_000, "entity,key,value,source"
    invalid_writes = {
        "value": {"value": long_text},
        "list": {"value": make_exponential_list(30)},
        "metadata": {"metadata": {"a": make_exponential_list(30)}},
        "nesting": {"value": make_nested_list(100_000)},
        "circle": {"value": circular},
        "number": {"value": 10**100_000},
        "time": {"observed_at": long_text},
        **{
            field: {field: long_text}
            for field in ("entity", "key", "source", "agent", "request_id", "summary")
        },
    }
    files = {
        "file": write_sparse_file(directory / "huge.csv", 20 * limits.FILE_BYTES),
        "workbook": write_zip_bomb(directory / "bomb.xlsx"),
        "cell": write_text_file(directory / "cell.csv", f"{header}\ne,k,{long_text[:10_000_000]},a\n"),
        "columns": write_text_file(directory / "wide.csv", header + ",x" * 2_000_000),
        "line": write_text_file(
            directory / "deep.jsonl", '{"entity": "e", "key": "k", "value": ' + "[" * 5_000_000
        ),
    }
    with Store(db) as store:
        store.import_claims(write_text_file(directory / "good.jsonl", json.dumps(CLAIM)))
        before = store.export(claims=True)
        attempts = {
            **{
                name: lambda invalid_fields=invalid_fields: store.write(**CLAIM | invalid_fields)
                for name, invalid_fields in invalid_writes.items()
            },
            **{name: lambda path=path: store.import_claims(path) for name, path in files.items()},
            "query": lambda: store.search(long_text),
            "schema option": lambda: store.schema("k", quantity=True, within=long_text),
            "note": lambda: store.separate("e", long_text, "b"),
            "results": lambda: store.search("v", limit=10**9),
            "namespace": lambda: store.namespace(long_text),
            "remember": lambda: store.remember(long_text, source="a", model=object()),
            "facts": lambda: list_trials(n_facts=10**9),
            "facts file": lambda: list_trials(facts=files["file"]),
        }
        list_trials("quick")
        used_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(
            resource.RLIMIT_AS, (used_bytes + MEMORY_HEADROOM_BYTES, used_bytes + MEMORY_HEADROOM_BYTES)
        )
        messages = {}
        for name, attempt in attempts.items():
            with pytest.raises(InvalidInput) as error_info:
                attempt()
            messages[name] = str(error_info.value)
        assert store.export(claims=True) == before
    return messages


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="the cap on memory needs Linux")
def test_oversized_input_is_rejected_under_memory_limit(db, tmp_path):
    messages = run_in_subprocess(collect_errors_under_memory_limit, db, tmp_path)
    assert "not a valid date" in messages.pop("time")
    limit_pattern = r"(over|more than|at most|limit of|to|within|limit is) \d[\d,]+"
    assert {name: text for name, text in messages.items() if not re.search(limit_pattern, text)} == {}
    assert max(map(len, messages.values())) < 500


def test_input_at_each_limit_is_stored_intact(db):
    # The name is random so that PostgreSQL cannot compress it to fit in an index entry.
    name = random.Random(0).randbytes(limits.NAME_BYTES).hex()
    names = {
        field: name[n * 100 :][: limits.NAME_BYTES] for n, field in enumerate(("entity", "key", "source"))
    }
    with Store(db, namespace=names["source"]) as store:
        for value in ("é" * (limits.VALUE_BYTES // 2 - 1), make_nested_list(limits.NESTING)):
            summary = "茶" * limits.SUMMARY_LENGTH
            store.write(
                **names, value=value, summary=summary, request_id=name[-999:] + type(value).__name__[0]
            )
            belief = store.read(names["entity"], names["key"])
            assert (belief.value, belief.summary) == (value, summary)
        assert len(store.search("茶" * limits.QUERY_LENGTH, limit=limits.SEARCH_RESULTS)) == 1


@pytest.mark.parametrize(("text", "cause"), [("a\0b", "NUL"), ("a\ud800b", "lone surrogate")])
def test_unstorable_text_is_rejected(db, tmp_path, text, cause):
    fields = [{name: text} for name in (*CLAIM, "agent", "summary", "request_id")]
    fields += [{"value": [{"in": text}]}, {"value": {text: 1}}, {"metadata": {"in": text}}]
    with Store(db) as store:
        store.write(**CLAIM)
        for invalid_fields in fields:
            with pytest.raises(InvalidInput, match=cause):
                store.write(**CLAIM | invalid_fields)
            with pytest.raises(InvalidInput, match=f"(line|item) 1.*({cause}|Unicode)"):
                store.import_claims(
                    write_text_file(tmp_path / "bad.jsonl", json.dumps(CLAIM | invalid_fields))
                )
        for method in (store.read_all, store.reset, store.forget, store.schema, store.trust, store.namespace):
            with pytest.raises(InvalidInput, match=cause):
                method(text)
        assert [hit.value for hit in store.search(f"v {text}")] == ["v"]
        assert len(store.export(claims=True).splitlines()) == 1


@pytest.mark.parametrize("number", [float("nan"), float("inf"), -float("inf")])
def test_non_finite_number_is_rejected(db, tmp_path, number):
    with Store(db) as store:
        store.write(**CLAIM | {"value": str(number)})
        for invalid_fields in (
            {"value": number},
            {"value": [number]},
            {"metadata": {"a": number}},
            {"confidence": number},
        ):
            with pytest.raises(InvalidInput, match=str(number)):
                store.write(**CLAIM | invalid_fields)
            with pytest.raises(InvalidInput, match="line 1"):
                store.import_claims(
                    write_text_file(tmp_path / "bad.jsonl", json.dumps(CLAIM | invalid_fields))
                )
        with pytest.raises(InvalidInput):
            store.trust("a", number)
        assert store.read("e", "k").value == str(number)


def test_long_repetitive_text_gives_same_result_as_short_text():
    for count in (3, 300_000):
        zeros, filler = "0" * count, ("word",) * count
        assert (normalize_name(f"{zeros}7.0"), normalize_name(zeros), normalize_name(f"{zeros}x")[0]) == (
            "7",
            "0",
            "0",
        )
        assert not is_key_supported("city", "", " ".join(filler))
        assert is_speaker_subject("city", ("i", *filler))
        assert is_about_speaker("ada", ("i", *filler))
