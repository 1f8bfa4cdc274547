"""The journal records the actor of each ruling, erasure and trust change, and retains no erased text."""

import getpass
import io

import pytest

from beliefkit import EvidenceChanged, Store, connect
from tests.memory.test_erasure import dump_database  # noqa: F401
from tests.serve.conftest import run_server


def list_journal_rows(store, **options):
    return [
        (entry.action, entry.detail, entry.entity, entry.key, entry.source, entry.original)
        for entry in store.journal(**options)
    ]


def test_journal_lists_each_action_and_survives_backup(store, clock, tmp_path):
    store.write("ada", "city", "Porto", "web")
    store.write("ada", "city", "Lisbon", "kim", force=True)
    evidence_version = store.why("ada", "city").evidence_version
    store.retract("ada", "city", ruling=True)
    with pytest.raises(EvidenceChanged):
        store.write("ada", "city", "Oslo", "kim", force=True, evidence_version=evidence_version)
    for _ in range(2):
        store.trust("web", 0.2, key="city", copies="kim")
    store.owner("web", entity="ada")
    store.forget("ada", dry_run=True)
    store.forget("nobody")
    clock.advance(days=1)
    store.trust("web", key="city", clear=True)
    assert list_journal_rows(store) == [
        ("ruling", "made", "ada", "city", "kim", None),
        ("ruling", "withdrawn", "ada", "city", "kim", None),
        ("trust", "fixed at 0.2", None, "city", "web", None),
        ("trust", "copies", None, "city", "web", "kim"),
        ("owner", "set", "ada", None, "web", None),
        ("trust", "cleared", None, "city", "web", None),
    ]
    assert {(entry.actor, entry.via) for entry in store.journal()} == {(getpass.getuser(), "system")}
    assert list_journal_rows(store, since=clock.now) == list_journal_rows(store)[-1:]
    store.backup(tmp_path / "all")
    with Store(":memory:") as copy:
        copy.restore(tmp_path / "all")
        assert copy.journal() == store.journal()


def test_imported_actions_are_attributed_to_importer(store):
    store.write("ada", "city", "Porto", "web")
    store.write("ada", "city", "Lisbon", "kim", force=True)
    store.trust("web", 0.2)
    other = store.namespace("other")
    other.import_claims(io.StringIO(store.export(claims=True)))
    other.undo()
    store.reset("ada")
    assert sorted(entry.detail for entry in other.journal()) == ["fixed at 0.2", "imported", "undone"]
    assert list_journal_rows(store)[-1] == ("ruling", "reset", "ada", "city", "kim", None)


@pytest.mark.parametrize("scope", [{"entity": "zyg"}, {"source": "zygkim"}, {"all": True}])
def test_erased_name_is_removed_from_journal_and_its_id_is_not_reused(store, dump_database, scope):  # noqa: F811
    store.write("bo", "city", "Oslo", "web")
    store.write("zyg", "zygkey", "zygvalue", "zygkim", force=True)
    store.trust("zygkim", copies="web", key="zygkey")
    store.trust("zygkim", clear=True, key="zygkey")
    store.owner("zygkim", entity="zyg")
    store.forget(**scope)
    assert b"zyg" not in dump_database()
    store.write("cy", "age", 4, "hr")
    assert [entry[0] for entry in list_journal_rows(store)] == ["ruling", "trust", "trust", "owner", "forget"]
    assert {name for entry in list_journal_rows(store) for name in entry[2:]} <= {None, "web"}
    store.forget(all=True, drop=True)
    assert b"'forget'" not in dump_database()


def test_server_records_token_name_as_actor(tmp_path, cli):
    with Store(tmp_path / "beliefkit.db") as store, run_server(store) as server:
        with connect(server.url, token=server.create_token(admin=True, name="reviewer")) as client:
            client.write("ada", "city", "Lisbon", "kim", force=True)
            client.trust("kim", 0.9)
            client.forget("ada", "city")
        assert [(entry.actor, entry.via) for entry in store.journal()] == [("reviewer", "token")] * 3
    assert cli("journal", "--json").json[-1]["detail"] == "a fact: 1 claim"
    assert "reviewer (token)" in cli("journal").out
