"""Test the server with Iranti's unmodified client, as a black box."""

import json

import httpx
import pytest
from iranti import IrantiAuthError, IrantiClient, IrantiError, IrantiValidationError

from beliefkit import Store
from tests.conftest import ROOT
from tests.exports import is_empty
from tests.scripted_server import ScriptedServer
from tests.serve.conftest import run_server

ENTITY = "ship/tern"


@pytest.fixture
def client(server):
    return make_client(server)


def make_client(server, **token_options):
    return IrantiClient(base_url=server.url, api_key=server.create_token(**token_options))


def write_claim(
    client, value, confidence=80, source="ais", *, entity=ENTITY, key="port", agent="scout", **options
):
    return client.write(entity, key, value, f"It is {value}", confidence, source, agent, **options)


def list_neighbors(rows):
    return [(row["direction"], f"{row['entityType']}/{row['entityId']}") for row in rows]


@pytest.mark.parametrize("policy", ["evidence", "iranti"])
def test_verdicts_map_to_actions_and_agent_stats(server, client, policy):
    server.store.config("policy", policy)
    client.register_agent("Scout", "Scout", "Tracks ships", ["ais"])
    claims = [("Oslo", 80, "a"), ("Bergen", 20, "b"), ("Kiel", 78, "c")]
    assert [write_claim(client, *claim).action for claim in claims] == ["created", "rejected", "escalated"]
    belief = client.query(ENTITY, "port")
    assert (belief.found, belief.value, belief.contested, belief.source) == (True, "Oslo", True, "a")
    assert client.history(ENTITY, "port", include_contested=False) == []

    assert write_claim(client, "Oslo", 81, "d").action == "updated"
    assert write_claim(client, "Hull", 99, "a").action == "updated"
    stats = client.get_agent("scout").stats
    assert (stats.total_writes, stats.total_rejections, stats.total_escalations) == (3, 1, 1)
    assert (stats.avg_confidence, stats.is_active) == (87, True)
    assert [entry.value for entry in client.history(ENTITY, "port")] == ["Oslo", "Hull"]


@pytest.mark.parametrize("policy", ["evidence", "iranti"])
def test_valid_from_dates_history_and_as_of_reads(server, client, policy):
    server.store.config("policy", policy)
    assert (
        write_claim(client, "Oslo", 70, valid_from="2020-01-01T00:00:00Z").valid_from
        == "2020-01-01T00:00:00.000Z"
    )
    assert write_claim(client, "Kiel", 90, valid_from="2024-01-01T00:00:00Z").action == "updated"

    first, second = client.history(ENTITY, "port")
    assert (first.value, first.is_current, first.archived_reason) == ("Oslo", False, "superseded")
    assert first.valid_until == second.valid_from == "2024-01-01T00:00:00.000Z"
    assert (second.is_current, second.valid_until, second.archived_reason) == (True, None, None)
    past_belief = client.query(ENTITY, "port", as_of="2022-06-01T00:00:00+02:00")
    assert (past_belief.value, past_belief.from_archive, past_belief.valid_until) == (
        "Oslo",
        True,
        first.valid_until,
    )
    assert not client.query(ENTITY, "port", as_of="2025-01-01").from_archive
    assert not client.query(ENTITY, "port", as_of="2019-01-01").found


@pytest.mark.parametrize("policy", ["evidence", "iranti"])
def test_correction_or_later_date_wins_at_equal_confidence(server, client, policy):
    server.store.config("policy", policy)
    write_claim(client, "Oslo", valid_from="2020-01-01")
    assert write_claim(client, "Hull", source="old", valid_from="2019-01-01").action in (
        "rejected",
        "escalated",
    )
    assert write_claim(client, "Kiel", source="log", valid_from="2024-01-01").action == "updated"
    actions = [
        write_claim(client, n, source=s, key="crew").action for n, s in ((8, "a"), (9, "a"), (10, "b"))
    ]
    assert actions == ["created", "updated", "escalated"]


def test_ingest_uses_arbiter_model(tmp_path, monkeypatch):
    facts = [{"entity": ENTITY, "key": "port", "value": "Oslo"}]
    with (
        ScriptedServer(lambda _: json.dumps({"facts": facts})) as model,
        Store(tmp_path / "memory.db") as store,
        run_server(store) as server,
    ):
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        store.config("arbiter", "openai/any")
        client = make_client(server)
        result = client.ingest("ship/Tern", "Tern is in the port of Oslo.", "log", 70, "scout")
        assert (result.written, result.rejected, result.facts[0]["action"]) == (1, 0, "created")
        assert (client.query(ENTITY, "port").value, client.query(ENTITY, "port").confidence) == ("Oslo", 70)
        facts.clear()
        assert [row["action"] for row in client.ingest(ENTITY, "Hello.", "log", 70, "scout").facts] == [
            "failed"
        ]


def test_backdated_claim_is_found_by_as_of_query(client):
    write_claim(client, "Kiel", valid_from="2024-01-01")
    write_claim(client, "Oslo", source="log", valid_from="2020-01-01")
    past_belief = client.query(ENTITY, "port", as_of="2022-01-01")
    assert (past_belief.value, past_belief.from_archive, past_belief.valid_until) == (
        "Oslo",
        True,
        "2024-01-01T00:00:00.000Z",
    )


def test_written_fields_round_trip(server, client):
    assert client.health()["status"] == "ok"
    assert (client.query(ENTITY, "port").found, client.query_all(ENTITY), client.history(ENTITY, "x")) == (
        False,
        [],
        [],
    )
    write_result = write_claim(client, {"n": 9}, 79.5, key="crew", properties={"page": 3}, request_id="r1")
    assert (
        write_claim(client, {"n": 9}, key="crew", request_id="r1").action == write_result.action == "created"
    )
    assert server.store.read(ENTITY, "crew").metadata == {"page": 3}
    assert client.query_all(ENTITY) == [
        {"key": "crew", "value": {"n": 9}, "summary": "It is {'n': 9}", "confidence": 80, "source": "ais"}
    ]
    assert client.query(ENTITY, "crew", as_of=client.query(ENTITY, "crew").valid_from).found

    for status, action in (("open", "created"), ("resolved", "updated")):
        issue = client.write_issue(ENTITY, "leak", "A leak", status, "It leaks", 90, "log", "scout")
        assert (issue.action, client.query(ENTITY, issue.key).value["status"]) == (action, status)


def test_entity_ids_are_normalized_on_every_route(client):
    raw_entity = "project/The-Project_Src/Main"
    write_result = write_claim(client, "Oslo", entity=raw_entity)
    assert (write_result.input_entity, write_result.resolved_entity) == (raw_entity, "project/src_main")
    client.relate(raw_entity, "PART_OF", "fleet/North", "scout")
    for entity in (raw_entity, write_result.resolved_entity):
        assert client.query(entity, "port").value == "Oslo"
        assert [fact["key"] for fact in client.query_all(entity)] == ["port"]
        assert len(client.history(entity, "port")) == len(client.who_knows(entity)) == 1
        assert list_neighbors(client.related(entity)) == [("outbound", "fleet/north")]
        assert client.related_deep(entity) == client.related(entity)
        assert len(client.search("oslo", entity_type="project", entity_id=entity[8:])) == 1


def test_search_filters_and_scores(client):
    for entity in (ENTITY, "ship/gull", "shipyard/tern"):
        write_claim(client, "Oslo", entity=entity)
    write_claim(client, "Kiel", entity="ship/auk")

    def search_entities(query="oslo", **options):
        return sorted(row["entity"] for row in client.search(query, **options))

    assert search_entities(entity_type="ship") == ["ship/gull", ENTITY]
    assert search_entities(entity_id="Tern") == [ENTITY, "shipyard/tern"]
    assert len(search_entities(limit=2)) == 2
    assert search_entities("oslo gull", min_score=0.9) == ["ship/gull"]
    (row,) = client.search("kiel")
    assert (
        " ".join(row)
        == "id entity key value summary confidence source validUntil lexicalScore vectorScore score"
    )


def test_links_are_replaced_and_traversed_within_limits(client, monkeypatch):
    client.relate(ENTITY, "PART_OF", "fleet/north", "scout", {"since": 2020})
    client.relate(ENTITY, "PART_OF", "fleet/north", "scout", {"since": 2021})
    client.relate("person/ada", "SAILS", ENTITY, "scout")
    client.relate("fleet/north", "OWNED_BY", "firm/acme", "scout")
    client.relate("firm/acme", "EMPLOYS", "person/ada", "scout")
    assert client.related(ENTITY)[0] == {
        "entityType": "fleet",
        "entityId": "north",
        "relationshipType": "PART_OF",
        "direction": "outbound",
        "properties": {"since": 2021},
    }
    neighbors = [("outbound", "fleet/north"), ("inbound", "person/ada")]
    assert list_neighbors(client.get_related(ENTITY)) == neighbors
    assert list_neighbors(client.related_deep(ENTITY, 10)) == [
        *neighbors,
        ("outbound", "firm/acme"),
        ("inbound", "firm/acme"),
    ]

    monkeypatch.setattr("beliefkit.common.limits.LINKS_WALKED", 1)
    assert list_neighbors(client.related(ENTITY)) == neighbors
    for depth in (0, 2, 11):
        with pytest.raises(IrantiValidationError, match="depth"):
            client.related_deep(ENTITY, depth)


def test_agent_name_is_case_insensitive_beyond_ascii(client):
    client.register_agent("Émile", "Émile", "Clerk", [])
    write_claim(client, "Oslo", agent="ÉMILE")
    assert client.get_agent("émile").stats.total_writes == 1


def test_agent_profiles_teams_and_contributions(client):
    write_claim(client, "Oslo")
    write_claim(client, 9, key="crew")
    write_claim(client, "oslo", source="log", agent="Clerk")
    write_claim(client, "Kiel", 10, "rumour", agent="gossip")
    assert client.who_knows(ENTITY) == [
        {"agentId": "clerk", "keys": ["port"], "totalContributions": 1},
        {"agentId": "scout", "keys": ["crew", "port"], "totalContributions": 2},
    ]
    assert client.get_agent("scout") is None
    client.register_agent("scout", "Old", "", [], model="m")
    registered_at = client.list_agents()[0]["registeredAt"]
    client.register_agent("scout", "Scout", "Ships", ["ais"])
    assert client.list_agents() == [
        {
            "agentId": "scout",
            "name": "Scout",
            "description": "Ships",
            "capabilities": ["ais"],
            "registeredAt": registered_at,
        }
    ]
    assert client.get_agent("scout").stats.total_writes == 2
    client.assign_to_team("scout", "Blue")
    assert list_neighbors(client.related("team/blue")) == [("inbound", "agent/scout")]


def test_maintenance_deletes_nothing_and_reconciles_for_admin(server, client):
    write_claim(client, "Oslo", 5)
    report = client.run_maintenance()
    assert (report.low_confidence_archived, report.errors) == (0, [])
    for admin in (False, True):
        reply = httpx.post(
            f"{server.url}/memory/maintenance",
            json={},
            headers={"X-Iranti-Key": server.create_token(admin=admin)},
        )
        assert bool(reply.json()["reconciliation"]) == admin
    assert client.query(ENTITY, "port").value == "Oslo"


def test_restricted_token_cannot_impersonate_source_or_agent(server):
    restricted_client = make_client(server, sources=["ais"], name="Bot")
    for forbidden_call in (
        lambda: write_claim(restricted_client, "Oslo", source="captain"),
        lambda: restricted_client.register_agent("scout", "Scout", "", []),
        lambda: restricted_client.assign_to_team("scout", "blue"),
    ):
        with pytest.raises(IrantiError, match="403"):
            forbidden_call()
    with pytest.raises(IrantiValidationError, match="reserved"):
        write_claim(restricted_client, "x", entity="agent/scout")
    write_claim(restricted_client, "Oslo", agent="scout")
    write_claim(restricted_client, 9, key="crew", agent="ais")
    assert [(row["agentId"], row["keys"]) for row in restricted_client.who_knows(ENTITY)] == [
        ("ais", ["crew"]),
        ("bot", ["port"]),
    ]
    restricted_client.register_agent("bot", "Bot", "", [])
    assert restricted_client.get_agent("bot").stats.total_writes == 1
    restricted_client.relate(ENTITY, "PART_OF", "fleet/north", "scout")
    assert "scout" not in server.store.export(claims=True)

    other_client = make_client(server, namespace="other")
    assert (
        other_client.related(ENTITY)
        == other_client.list_agents()
        == other_client.who_knows(ENTITY)
        == other_client.search("oslo")
        == []
    )


def test_errors_map_to_client_exceptions(server, client):
    unauthorized_client = IrantiClient(base_url=server.url, api_key="wrong")
    for call in (unauthorized_client.list_agents, unauthorized_client.list_sessions):
        with pytest.raises(IrantiAuthError):
            call()
    for invalid_call in (
        lambda: write_claim(client, None),
        lambda: write_claim(client, "Oslo", 101),
        lambda: write_claim(client, "Oslo", entity="system/x"),
        lambda: write_claim(client, "Oslo", key="_x"),
        lambda: write_claim(client, "Oslo", valid_from="2999-01-01T00:00:00Z"),
        lambda: client.query(ENTITY, "port", as_of="soon"),
        lambda: client.search(" "),
        lambda: client.search("oslo", lexical_weight=0, vector_weight=0),
    ):
        with pytest.raises(IrantiValidationError):
            invalid_call()
    for unsupported_call in (
        lambda: client.handshake("scout", "task", []),
        lambda: client.reconvene("scout", "task", []),
        lambda: client.attend("scout", "context"),
        lambda: client.observe("scout", "context"),
        lambda: client.checkpoint("scout", "task", [], {}),
        lambda: client.resume_session("scout"),
        lambda: client.complete_session("scout"),
        lambda: client.abandon_session("scout"),
        lambda: client.inspect_session("scout"),
        client.list_sessions,
    ):
        with pytest.raises(IrantiError, match=r"501.*working memory"):
            unsupported_call()
    with pytest.raises(IrantiError, match=r"501.*config arbiter"):
        client.ingest(ENTITY, "Tern has a crew of 9.", "log", 70, "scout")
    assert client.query_all(ENTITY) == []


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_links_and_profiles_round_trip_through_export(server, client, tmp_path, format):
    client.relate(ENTITY, "=007", "fleet/north", "scout", {"since": 2020})
    client.assign_to_team("scout", "blue")
    client.register_agent("Scout", "Scout", "Ships", ["ais"], properties={"a": [1]})
    backup = tmp_path / f"backup.{format}"
    server.store.export(backup, claims=True, format=format)
    with Store(tmp_path / "copy.db") as restored_store, run_server(restored_store) as second_server:
        restored_store.import_claims(backup)
        assert make_client(second_server).related(ENTITY) == client.related(ENTITY) != []
        assert make_client(second_server).list_agents() == client.list_agents() != []
        assert restored_store.export(claims=True) == server.store.export(claims=True)


def test_documented_migration_script_copies_facts_and_links(server, client):
    write_claim(client, "Oslo", valid_from="2020-01-01")
    client.relate(ENTITY, "PART_OF", "fleet/north", "scout", {"since": 2020})
    script = (ROOT / "docs/iranti.md").read_text("utf-8").split("```py\n")[1].split("```")[0]
    script_globals = {
        "OLD_URL": server.url,
        "NEW_URL": server.url,
        "OLD_KEY": server.create_token(),
        "entities": [ENTITY],
    }
    exec(
        script, script_globals | {"TOKEN": server.create_token(namespace="new"), "IrantiClient": IrantiClient}
    )
    target_client = make_client(server, namespace="new")
    assert target_client.history(ENTITY, "port") == client.history(ENTITY, "port")
    assert target_client.related(ENTITY) == client.related(ENTITY)


def test_forget_erases_links_and_profiles(server, client):
    write_claim(client, "Oslo")
    client.relate("person/ada", "SAILS", ENTITY, "clerk")
    for agent in ("Night-Scout", "clerk"):
        client.register_agent(agent, "A name", "", [])
        client.assign_to_team(agent, "blue")
    server.store.forget(ENTITY, "port")
    assert client.related(ENTITY)
    server.store.forget(ENTITY)
    server.store.forget("agent/night_scout")
    assert client.related("person/ada") == []
    assert [profile["agentId"] for profile in client.list_agents()] == ["clerk"]
    assert list_neighbors(client.related("team/blue")) == [("inbound", "agent/clerk")]
    server.store.forget(all=True)
    assert is_empty(server.store)
