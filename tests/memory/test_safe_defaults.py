"""With default settings, retries, drops, waits and other sources cause no loss, leak or lockout."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy

from beliefkit import DatabaseBusy, InvalidInput, NotFound, RequestIdConflict, StorageError, Store
from beliefkit.memory.store import get_session_factory
from tests.memory.job_helpers import patch_batch_sizes

PIN_CLAIM = {"entity": "sam", "key": "pin", "value": "4821", "source": "app", "agent": "bot"}
PIN_CLAIM |= {"request_id": "r9"}
ERASURE_SCOPES = [
    {"entity": "sam", "key": "pin"},
    {"entity": "sam", "key": "pin", "source": "app"},
    {"entity": "sam"},
    {"source": "app"},
    {"agent": "bot"},
    {"request_id": "r9"},
    {"all": True},
    {"all": True, "drop": True},
]


@pytest.mark.parametrize("has_other_claim", [False, True])
def test_retry_does_not_restore_erased_claim(make_store, has_other_claim):
    for scope in ERASURE_SCOPES:
        store = make_store()
        if has_other_claim:
            store.write("sam", "pin", "0000", "bank")
        store.write(**PIN_CLAIM)
        store.forget(**scope)
        with pytest.raises(RequestIdConflict, match="erased"):
            store.write(**PIN_CLAIM | {"source": "APP"})
        with pytest.raises(RequestIdConflict, match=r"claims\[2\].*erased"):
            store.write_many([*(PIN_CLAIM | {"request_id": request_id} for request_id in "ab"), PIN_CLAIM])
        assert "4821" not in store.export(claims=True), scope
        assert not store.write(**PIN_CLAIM | {"source": "web"}).refused
        assert not store.write(**PIN_CLAIM | {"request_id": "r10"}).refused


def test_retry_does_not_restore_erased_member(store):
    addition = {"entity": "team", "key": "member", "value": ["Lee", "Zygmunt"], "source": "app"}
    store.write(**addition, also=True, request_id="r")
    store.forget("Zygmunt", mentions=True)
    with pytest.raises(RequestIdConflict):
        store.write(**addition, also=True, request_id="r")
    assert "Zygmunt" not in store.export(claims=True)


def test_drop_keeps_tokens_that_serve_other_namespaces(store):
    service_secret = store.tokens.create("backend", any_source=True, prefix="user/")
    admin_secret = store.tokens.create("admin", any_source=True, admin=True)
    store.write(**PIN_CLAIM)
    for dry_run in (True, False):
        (message,) = store.forget(all=True, drop=True, dry_run=dry_run).remains
        assert "'backend'" in message
    assert store.tokens.check(service_secret).name == "backend"
    assert (store.tokens.check(admin_secret), store.beliefs()) == (None, [])
    store.tokens.revoke("backend")
    assert store.forget(all=True, drop=True).remains == []
    assert store.namespaces() == []


def test_namespace_reads_time_out_while_import_is_suspended(db, store):
    rows = [{"entity": f"e{index}", "key": "k", "value": 1, "source": "a"} for index in range(7)]
    store.import_claims(rows)
    timeout_count = 0

    def read_during_pause():
        nonlocal timeout_count
        for read in (lambda: reader.search("k"), lambda: reader.context("k"), reader.beliefs):
            error = executor.submit(read).exception(timeout=60)
            assert error is None or isinstance(error, DatabaseBusy)
            timeout_count += error is not None

    with (
        ThreadPoolExecutor(1) as executor,
        Store(db, timeout=0.05) as reader,
        patch_batch_sizes(read_during_pause),
    ):
        store.import_claims([row | {"source": "b"} for row in rows])
    assert timeout_count >= 3


def test_other_source_cannot_remove_or_replace_note(store):
    text = "Ada is allergic to penicillin."
    key = store.note(text, source="doctor", about="ada").key
    claim = {"entity": "ada", "key": key, "source": "web", "confidence": 100}
    for attempt in (
        lambda: store.deny(**claim, value=text),
        lambda: store.write(**claim, value="Ada has no allergy."),
        lambda: store.write(**claim, value=["Ada has no allergy."], also=True),
        lambda: store.write_many([claim | {"value": 0}]),
    ):
        with pytest.raises(InvalidInput, match="identifies a note"):
            attempt()
    store.write(**claim, value=text, valid_from="2026-01-01", valid_until="2026-02-01")
    assert text in store.context("ada allergic").text
    store.retract("ada", key, "doctor")
    assert store.read("ada", key) is None


@pytest.mark.parametrize("scope", [{"entity": "e2"}, {"all": True}])
def test_import_number_is_not_reused_after_erasure(store, scope):
    def import_row(entity):
        store.import_claims([{"entity": entity, "key": "k", "value": 1, "source": entity}])

    import_row("e1")
    import_row("e2")
    store.forget(**scope)
    with pytest.raises(NotFound):
        store.undo()
    import_row("e3")
    assert store.undo().number == 3
    assert (store.read("e1", "k") is None) == ("all" in scope)


def test_workbook_cell_limit_counts_utf16_units(store, tmp_path):
    store.write("ada", "mood", "😀" * 20_000, "app")
    with pytest.raises(InvalidInput, match="cannot hold a cell"):
        store.export(tmp_path / "beliefs.xlsx")


@pytest.mark.parametrize("db", ["postgresql"], indirect=True)
def test_statement_timeout_is_reported_as_rolled_back(store):
    store.write(**PIN_CLAIM)
    with (
        pytest.raises(StorageError, match=r"statement_timeout.*Nothing was changed"),
        get_session_factory(store)("fact") as namespace,
    ):
        namespace.tx.execute(sqlalchemy.text("SET LOCAL statement_timeout = 10"))
        namespace.tx.execute(sqlalchemy.text("SELECT pg_sleep(30)"))
