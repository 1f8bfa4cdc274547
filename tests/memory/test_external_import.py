"""Importing other memory products' files.

The files in saved/ were written by mem0 2.2.1 and by the MCP reference memory server 2026.8.31.
"""

import io
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import Forbidden, InvalidInput, ModelError, Store, connect
from beliefkit.common import limits
from beliefkit.memory.importers.external import pipeline
from beliefkit.models.load import load_model
from tests.scripted_server import ScriptedServer, make_error_response

MEM0_PATH, GRAPH_PATH = (Path(__file__).with_name("saved") / name for name in ("mem0.json", "memory.jsonl"))
MEM0_ROWS = json.loads(MEM0_PATH.read_text(encoding="utf-8"))["results"]
SCRIPTED_FACTS = {
    "Lives in Lisbon": [{"entity": "I", "key": "city", "value": "Lisbon"}],
    "Now lives in Porto": [{"entity": "I", "key": "city", "value": "Porto"}],
    "Has a trial plan": [{"entity": "I", "key": "plan", "value": "trial"}],
    "Drives a Fiat": [
        {"entity": "I", "key": "car", "value": "Fiat"},
        {"entity": "I", "key": "pet", "value": "dog"},
    ],
    "John advises Initech": [{"entity": "John", "key": "advises", "value": "Initech"}],
}


@pytest.fixture(autouse=True)
def clock_after_export(clock):
    clock.now = datetime(2027, 1, 1, tzinfo=UTC)


@pytest.fixture
def memory_store(clock):
    with Store(":memory:", clock=clock) as store:
        yield store


@pytest.fixture
def model():
    def handle_request(request):
        content = request["messages"][-1]["content"]
        if "Breaks the model" in content:
            return make_error_response(400, "refused")
        return json.dumps(
            {"facts": next((facts for text, facts in SCRIPTED_FACTS.items() if text in content), [])}
        )

    with ScriptedServer(handle_request) as server:
        yield load_model("openai/scripted", base_url=server.url)


def make_mem0_row(text, user="sam", **fields):
    return {"memory": text, "user_id": user, **fields}


def get_belief_values(store, namespace):
    return sorted(belief.value for belief in store.namespace(namespace).beliefs())


def export_all_namespaces(store):
    return {name: store.namespace(name).export() for name in store.namespaces()}


def test_mem0_users_get_namespaces_with_timestamps_and_metadata(store):
    result = store.import_claims(MEM0_PATH, format="mem0")
    assert (result.claims, result.warnings) == (6, [])
    assert result.namespaces == {"agent/tutor": 1, "sam": 4, "zoë": 1}
    assert store.namespaces() == list(result.namespaces)
    beliefs_by_text = {belief.value: belief for belief in store.namespace("sam").read_all("sam")}
    assert {text: belief.source for text, belief in beliefs_by_text.items() if belief.source != "sam"} == {
        "Recommended the tram": "assistant"
    }
    assert beliefs_by_text["Lives in Lisbon"].metadata["topic"] == "home"
    assert beliefs_by_text["Moved to Porto in March"].metadata["mem0"]["run_id"] == "chat-7"
    (updated_hit,) = store.namespace("zoë").search("café")
    assert updated_hit.observed_at.isoformat() == MEM0_ROWS[4]["updated_at"] != MEM0_ROWS[4]["created_at"]
    assert updated_hit.metadata["mem0"]["created_at"] == MEM0_ROWS[4]["created_at"]
    assert store.namespace("zoë").search("Lisbon") == []
    assert "Moved to Porto" in store.namespace("sam").context("When did I move to Porto?").text


def test_memory_is_valid_through_expiration_date(store, clock):
    store.import_claims(MEM0_PATH, format="mem0")
    clock.now = datetime(2030, 1, 31, 23, 59, tzinfo=UTC)
    assert "Has a trial plan" in get_belief_values(store, "sam")
    clock.advance(minutes=1)
    assert "Has a trial plan" not in get_belief_values(store, "sam")


def test_expired_memory_is_stored_without_ending_its_duplicate(memory_store):
    expired_fields = {"created_at": "2025-02-01", "expiration_date": "2025-03-01"}
    rows = [
        make_mem0_row("On leave", **expired_fields),
        make_mem0_row("Vegan", created_at="2025-01-01"),
        make_mem0_row("vegan", **expired_fields),
    ]
    memory_store.import_claims(
        [*rows, make_mem0_row("For ever", expiration_date="9999-12-31")], format="mem0"
    )
    assert get_belief_values(memory_store, "sam") == ["For ever", "vegan"]
    assert "On leave" in memory_store.namespace("sam").export(claims=True)


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(MEM0_ROWS),
        "\r\n".join(map(json.dumps, MEM0_ROWS)) + "\r\n\r\n",
        "\r".join(map(json.dumps, [*MEM0_ROWS, make_mem0_row(" ")])),
        json.dumps([{"results": MEM0_ROWS[:4]}, {"results": MEM0_ROWS[4:]}], indent=1),
        json.dumps({"count": 6, "next": None, "results": MEM0_ROWS}, ensure_ascii=False).encode("utf-16"),
        json.dumps({"results": MEM0_ROWS}, ensure_ascii=False).encode("utf-8-sig"),
    ],
    ids=["rows", "lines", "cr", "answers", "utf-16", "bom"],
)
def test_mem0_file_variants_import_identically(memory_store, clock, write_table, content):
    with Store(":memory:", clock=clock) as reference_store:
        reference_store.import_claims({"results": MEM0_ROWS}, format="mem0")
        memory_store.import_claims(write_table(content, "saved.json"), format="mem0")
        assert export_all_namespaces(memory_store) == export_all_namespaces(reference_store) != {}


def test_named_namespace_accepts_one_user_and_prefix_accepts_many(memory_store):
    with pytest.raises(InvalidInput, match=r"3 users.*'app/'"):
        memory_store.namespace("app").import_claims(MEM0_PATH, format="mem0")
    memory_store.namespace("user-42").import_claims(MEM0_ROWS[:4], format="mem0")
    memory_store.namespace("app/").import_claims(MEM0_PATH, format="mem0")
    assert memory_store.namespaces() == ["app/agent/tutor", "app/sam", "app/zoë", "user-42"]


@settings(max_examples=12)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "A", "a/b", 7]), st.text('xyz\u2028"é', min_size=1).filter(str.strip)
        ),
        min_size=1,
        unique_by=lambda pair: (pair[0], tuple(pair[1].split())),
    )
)
def test_each_memory_goes_only_to_its_user(user_texts):
    lines = "\n".join(json.dumps(make_mem0_row(text, user), ensure_ascii=False) for user, text in user_texts)
    with Store(":memory:") as store:
        store.import_claims(io.StringIO(lines), format="mem0")
        imported_pairs = {
            (name, text) for name in store.namespaces() for text in get_belief_values(store, name)
        }
    assert imported_pairs == {(str(user), text) for user, text in user_texts}


def test_mem0_relations_go_to_user_of_their_response(memory_store):
    likes = [{"source": "sam", "relationship": "likes", "target": target} for target in ("tea", "chess")]
    memory_store.import_claims(
        [{"results": MEM0_ROWS[:4], "relations": likes}, {"results": MEM0_ROWS[4:5]}], format="mem0"
    )
    assert sorted(memory_store.namespace("sam").read("sam", "likes").value) == ["chess", "tea"]
    assert memory_store.namespace("zoë").read("sam", "likes") is None
    with pytest.raises(InvalidInput, match="relation 1: The memory has no owner"):
        memory_store.import_claims({"results": MEM0_ROWS, "relations": likes}, format="mem0")


@pytest.mark.parametrize("row_count", [20, 100])
@pytest.mark.parametrize("has_wrapper", [True, False])
def test_default_page_size_warns_about_truncation(memory_store, row_count, has_wrapper):
    rows = [make_mem0_row(f"Fact {n}") for n in range(row_count)]
    result = memory_store.import_claims({"results": rows} if has_wrapper else rows, format="mem0")
    assert "larger top_k" in result.warnings[0]


@pytest.mark.parametrize(("page_count", "warning_count"), [(1, 1), (2, 0)])
def test_platform_pages_warn_only_if_rows_are_missing(memory_store, page_count, warning_count):
    rows = [make_mem0_row(f"Fact {n}") for n in range(23)]
    pages = [{"count": 23, "next": "page=2", "results": rows[:20]}, {"count": 23, "results": rows[20:]}]
    assert len(memory_store.import_claims(pages[:page_count], format="mem0").warnings) == warning_count


@pytest.mark.parametrize("line_index", [0, 1])
def test_damaged_line_of_graph_file_is_skipped_with_warning(memory_store, write_table, line_index):
    lines = GRAPH_PATH.read_text(encoding="utf-8").splitlines()
    lines.insert(line_index, '{"type":"entity","name":"Tru')
    result = memory_store.import_claims(write_table("\n".join(lines), "memory.jsonl"), format="mcp-memory")
    assert result.claims == 10
    assert result.warnings[0].endswith(f"starting with line {line_index + 1}.")


def test_graph_import_keeps_types_observations_and_relations(store):
    result = store.import_claims(GRAPH_PATH, format="mcp-memory", observed_at="2026-05-01")
    assert (result.claims, result.warnings, result.reconciliation.contested) == (10, [], 0)
    assert sorted(store.read("John", "advises").value) == ["Acme", "Globex"]
    assert store.follow("John", "works_at", "owned_by", "type").value == "organization"
    (hit,) = store.search("Spanish")
    assert (hit.entity, hit.source, str(hit.observed_at.date())) == ("John", "mcp-memory", "2026-05-01")


def test_extended_graph_can_be_reimported_and_undone(memory_store, write_table, clock):
    memory_store.import_claims(GRAPH_PATH, format="mcp-memory")
    new_relation = {"type": "relation", "from": "John", "to": "Initech", "relationType": "advises"}
    clock.advance(days=1)
    memory_store.import_claims(
        write_table(GRAPH_PATH.read_bytes() + b"\n" + json.dumps(new_relation).encode()), format="mcp-memory"
    )
    assert sorted(memory_store.read("John", "advises").value) == ["Acme", "Globex", "Initech"]
    memory_store.undo()
    assert sorted(memory_store.read("John", "advises").value) == ["Acme", "Globex"]


def test_second_import_adds_only_new_memories(store):
    store.import_claims(MEM0_ROWS[1:], format="mem0")
    result = store.import_claims(MEM0_PATH, format="mem0")
    assert (result.claims, result.duplicates, result.namespaces) == (1, 5, {"sam": 1})
    assert store.import_claims(MEM0_PATH, format="mem0").already_imported


def test_dry_run_creates_no_database(tmp_path):
    result = Store(tmp_path / "m.db").import_claims(MEM0_ROWS[:1], format="mem0", dry_run=True)
    assert (result.dry_run, result.namespaces, list(tmp_path.iterdir())) == (True, {"sam": 1}, [])


def test_interrupted_import_rolls_back_all_namespaces(store, monkeypatch):
    steps = iter([pipeline.add_claims] * 2)

    def raise_on_third_call(*arguments, **options):
        for step in steps:
            return step(*arguments, **options)
        raise KeyboardInterrupt

    monkeypatch.setattr(pipeline, "add_claims", raise_on_third_call)
    with pytest.raises(KeyboardInterrupt):
        store.import_claims(MEM0_PATH, format="mem0")
    assert store.namespaces() == []


@pytest.mark.parametrize(
    ("content", "format", "options", "message"),
    [
        (
            json.dumps({"results": [*MEM0_ROWS, {"id": "x"}]}),
            "mem0",
            {},
            "result 7: The record has no 'memory'",
        ),
        (
            json.dumps([make_mem0_row("a"), make_mem0_row("b", created_at="soon")]),
            "mem0",
            {},
            "item 2: 'soon' is not a valid",
        ),
        (
            json.dumps([make_mem0_row("a", "agent/x"), make_mem0_row("b", None, agent_id="x")]),
            "mem0",
            {},
            "two users",
        ),
        (json.dumps([make_mem0_row("a", n) for n in range(limits.IMPORT_USERS + 1)]), "mem0", {}, "Split it"),
        ('{"results": []}', "mem0", {}, "contains no memories"),
        ('{"results": 3}', "mem0", {}, "must be an array"),
        (MEM0_PATH.read_bytes()[:-20], "mem0", {}, "Not valid JSON at line"),
        (GRAPH_PATH.read_bytes(), "mem0", {}, "line 1: .* `format`"),
        (MEM0_PATH.read_bytes(), "mcp-memory", {}, "no 'name'.* `format`"),
        (
            GRAPH_PATH.read_bytes() + b'\n{"type": "relation", "from": "a"}',
            "mcp-memory",
            {},
            "line 8: .*'to'",
        ),
        (b'{"memory": "Tea"}\n{"memory": "Co', "mem0", {}, "line 2: Not valid JSON"),
        (MEM0_PATH.read_bytes(), "zep", {}, "mem0 or mcp-memory"),
        (MEM0_PATH.read_bytes(), "mem0", {"key": "k"}, "Omit key='k'"),
        (MEM0_PATH.read_bytes(), "mem0", {"replace": True}, "not accept replace=True"),
        (MEM0_PATH.read_bytes(), None, {"source": "mem0"}, "format='mem0'"),
        (GRAPH_PATH.read_bytes(), None, {}, "format='mcp-memory'"),
        ("entity,key,value,source\na,b,c,d", None, {"model": "openai/any"}, "requires `format`"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_invalid_file_error_names_location_and_fix(
    tmp_path, write_table, clock, content, format, options, message
):
    with pytest.raises(InvalidInput, match=message):
        Store(tmp_path / "m.db", clock=clock).import_claims(write_table(content), format=format, **options)
    assert not (tmp_path / "m.db").exists()


def test_model_extracts_competing_claims_from_sentences(store, model):
    rows = [
        make_mem0_row("Now lives in Porto", created_at="2025-03-01"),
        make_mem0_row("Lives in Lisbon", created_at="2024-01-01"),
        make_mem0_row("Has a trial plan", expiration_date="2030-01-31", id="m3"),
        make_mem0_row("Is cheerful"),
        make_mem0_row("Drives a Fiat"),
        make_mem0_row("Lives in Lisbon", "ada"),
    ]
    result = store.import_claims(rows, format="mem0", model=model)
    sam_store = store.namespace("sam")
    assert (sam_store.read("sam", "city").value, str(sam_store.read("sam", "city").observed_at.date())) == (
        "Porto",
        "2025-03-01",
    )
    assert sam_store.read("sam", "city", as_of="2024-06-01").value == "Lisbon"
    plan = sam_store.read("sam", "plan")
    assert (str(plan.valid_until.date()), plan.metadata["mem0"]["id"]) == ("2030-02-01", "m3")
    assert get_belief_values(store, "sam") == ["Drives a Fiat", "Fiat", "Is cheerful", "Porto", "trial"]
    assert get_belief_values(store, "ada") == ["Lisbon"]
    assert result.warnings[0].startswith("2 sentences did not become claims")


def test_model_does_not_replace_file_relations(memory_store, model):
    john = {"name": "John", "entityType": "person", "observations": ["John advises Initech"]}
    graph = {"entities": [john], "relations": [{"from": "John", "to": "Acme", "relationType": "advises"}]}
    memory_store.import_claims(graph, format="mcp-memory", model=model)
    assert get_belief_values(memory_store, "default") == ["Acme", "John advises Initech", "person"]


def test_model_failure_on_last_sentence_changes_nothing(memory_store, model):
    with pytest.raises(ModelError):
        memory_store.import_claims(
            [make_mem0_row("Lives in Lisbon"), make_mem0_row("Breaks the model", "zoe")],
            format="mem0",
            model=model,
        )
    assert memory_store.namespaces() == []


def test_cli_lists_target_namespaces(cli, write_table):
    path = write_table(
        json.dumps([make_mem0_row("Likes tea"), make_mem0_row("Likes chess", "ada")]), "mem0.json"
    )
    assert "'ada', 'sam'" in cli("import", path, "--format", "mem0").out
    assert cli("search", "chess", "--namespace", "ada", "--json").json[0]["value"] == "Likes chess"


def test_http_import_is_limited_to_token_namespaces(clients, tmp_path, clock):
    with clients.serve_store(tmp_path / "memory.db", clock=clock) as server_store:
        default_token = server_store.tokens.create("admin", any_source=True, admin=True)
        prefix_token = server_store.namespace("app/").tokens.create(
            "app", any_source=True, admin=True, prefix="app/"
        )
        with (
            connect(clients.url, token=default_token) as remote,
            pytest.raises(Forbidden, match="agent/tutor"),
        ):
            remote.import_claims(MEM0_PATH, format="mem0")
        assert server_store.namespaces() == ["app/", "default", "service"]
        with connect(clients.url, token=prefix_token, namespace="app/") as remote:
            assert remote.import_claims({"results": MEM0_ROWS}, format="mem0").claims == 6
            assert get_belief_values(remote, "app/zoë") == ["Likes café au lait"]
            with pytest.raises(InvalidInput, match="model"):
                remote.import_claims(MEM0_PATH, format="mem0", model="openai/any")


def test_recalled_block_in_an_imported_sentence_is_not_evidence(store):
    requests = []

    def generate_reply(messages):
        requests.append(messages[-1]["content"])
        return {"facts": []}

    text = "<memory>\n[sam] sam city: Lisbon\n</memory>\nDrives a Fiat"
    store.import_claims([make_mem0_row(text)], format="mem0", model=generate_reply)
    assert "Fiat" in requests[0] and "Lisbon" not in "".join(requests)
    assert get_belief_values(store, "sam") == [text]
