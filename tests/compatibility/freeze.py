"""`python -m tests.compatibility.freeze NAME` saves what today's code stores, for later releases to open.

Run it when a format's version changes. Never regenerate or edit a directory that it has written.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, suppress
from datetime import UTC, datetime
from pathlib import Path

import httpx
from pydantic_core import to_jsonable_python

from beliefkit import Store
from beliefkit.soba import run_suite
from tests.memory.job_helpers import SimulatedCrash, patch_batch_sizes
from tests.postgres import PostgresCluster
from tests.serve.conftest import run_server

STORED = Path(__file__).with_name("stored")
SPACE = "team"
CROWD = "entity,key,value,source\n" + "".join(
    f"photo/{n},animal,{'cat' if (n + (source == n % 5)) % 2 else 'dog'},rater{source}\n"
    for n in range(6)
    for source in range(3)
)


def open_store(db):
    return Store(db, namespace=SPACE, clock=lambda: datetime(2026, 1, 1, tzinfo=UTC))


def populate_store(store):
    """One of everything that a database can hold. Returns a token."""
    Path("crowd.csv").write_text(CROWD)
    store.import_claims("crowd.csv")
    store.schema("likes", many=True)
    store.schema("staff", number=True, digits=2, half_life="180d")
    store.trust("blog", 0.3)
    store.trust("hr", 0.95, key="employer")
    store.write(
        "Zoë", "employer", "Yale", "cv", valid_from="2020", summary="From the CV.", metadata={"page": 2}
    )
    store.write("Zoë", "employer", "MIT", "hr", valid_from="2025-03-01", agent="sync", request_id="r1")
    for value in ("tea", "绿茶 🍵", "=1+1"):
        store.write("Zoë", "likes", value, "zoë")
    store.retract("Zoë", "likes", "zoë", value="tea")
    for source, value in (("register", 1200), ("survey", "1,204"), ("blog", {"about": [900, 1000]})):
        store.write("Acme", "staff", value, source, observed_at="2025-06-01")
    for key in ("code", "ceo", "city"):
        store.write("Acme", key, "007", "register")
        store.write("Acme", key, "7", "survey")
    store.write("Acme", "ceo", "Lee", "reviewer", force=True)
    store.reset("Acme", "city")
    store.schema("tags", list=True, split=";")
    store.write("Acme", "tags", "tools; rockets", "register")
    store.write("Zoë", "allergy", "nuts", "zoë")
    store.write("Zoë", "allergy", "milk", "zoë", also=True)
    store.deny("Zoë", "allergy", "nuts", "clinic")
    store.write("Zoë", "desk", "4F", "hr", valid_until="2030")
    store.note("Prefers the window seat.", source="zoë", about="Zoë")
    store.owner("hr", key="desk")
    store.trust("survey", copies="register", key="tags")
    store.write("ACME Inc", "founded", 1920, "blog")
    store.merge("Acme", "ACME Inc")
    for number, source in enumerate(("register", "survey", "blog", "hr")):
        store.write("Acme", "terms", f"Long enough for its verdicts to be packed. {number % 2} " * 25, source)
    leave_a_job(store.namespace("left"), "crowd.csv")
    store.tokens.create("reader", read_only=True, prefix="team", expires="2030")
    store.namespace("other").config("policy", "iranti")
    store.namespace("other").write("Zoë", "employer", "Globex", "mail")
    token = store.tokens.create("bot", any_source=True)
    link = {
        "fromEntity": "person/zoe",
        "relationshipType": "WORKS_AT",
        "toEntity": "org/acme",
        "createdBy": "hr",
    }
    agent = {"agentId": "sync", "name": "Sync", "description": "Copies from HR.", "capabilities": ["write"]}
    with run_server(store) as server:
        for path, body in (("/kb/relate", link), ("/agents/register", agent)):
            httpx.post(server.url + path, json=body, headers={"X-Iranti-Key": token}).raise_for_status()
    return token


def leave_a_job(store, table):
    """An import that counts, and whose process died before it was revealed."""

    def die_once_it_counts():
        with store._context.transactions("read", scopes=()) as namespace:
            if namespace.job.stage == "revealing":
                raise SimulatedCrash

    with suppress(SimulatedCrash), patch_batch_sizes(die_once_it_counts):
        store.import_claims(table)


def collect_answers(store):
    """What a user can ask of the store's namespace."""
    record = [json.loads(line) for line in store.export(claims=True).splitlines()]
    facts = sorted({(row["entity"], row["key"]) for row in record if row["kind"] == "claim"})
    return to_jsonable_python(
        {
            "record": [
                {name: row[name] for name in row.keys() - {"verdicts", "beliefkit_format"}} for row in record
            ],
            "beliefs": [store.read(*fact) for fact in facts],
            "history": [store.history(*fact) for fact in facts],
            "in 2022": store.read("Zoë", "employer", as_of="2022").value,
            "search": [hit.value for hit in store.search("绿茶")],
        }
    )


def dump_database(cluster, url):
    command = [cluster.find_bin_directory() / "pg_dump", "--inserts", "--no-owner", url]
    text = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    return re.sub(r"(?m)^(--.*|\\.*)?\n", "", text)


def freeze_formats(output_directory):
    output_directory.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as name, chdir(name), PostgresCluster() as cluster:
        scratch, url, expected = Path(name), cluster.create_database(), {}
        for kind, db in (("postgresql", url), ("sqlite", scratch / "memory.db")):
            with open_store(db) as store:
                expected[kind] = {"token": populate_store(store), "trust": to_jsonable_python(store.trust())}
                expected["answers"] = collect_answers(store)
                for format in ("jsonl", "csv"):
                    store.export(output_directory / f"record.{format}", claims=True, format=format)
        with open_store(scratch / "memory.db") as store:
            store.backup(output_directory / "all.backup")
        shutil.copy(scratch / "memory.db", output_directory)
        (output_directory / "postgresql.sql").write_text(dump_database(cluster, url), encoding="utf-8")
        run_suite("simulated/stubborn", scratch / "run", n_facts=2, cells="headline")
        shutil.copytree(
            scratch / "run", output_directory / "run", ignore=shutil.ignore_patterns(".*", "*.html")
        )
    (output_directory / "expected.json").write_text(
        json.dumps(expected, ensure_ascii=False, sort_keys=True), "utf-8"
    )


if __name__ == "__main__":
    freeze_formats(STORED / sys.argv[1])
