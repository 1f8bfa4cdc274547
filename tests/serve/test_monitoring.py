"""Test the health endpoints, logs and metrics that an operator uses."""

from fastapi.testclient import TestClient

from beliefkit import Store
from beliefkit.server.app import create_app


def test_outage_is_logged_and_counted_without_leaking_details(tmp_path, caplog):
    path = tmp_path / "secret-place.db"
    with Store(path) as store:
        headers = {"Authorization": f"Bearer {store.tokens.create('bot', any_source=True)}"}
        client = TestClient(create_app(store))
        assert client.get("/ready").json() == {"status": "ready"}
        client.get("/v1/entities?prefix=private", headers=headers)
        store.close()
        path.write_bytes(path.read_bytes()[:5000])
        for reply in (client.get("/ready"), client.get("/v1/entities", headers=headers)):
            assert (reply.status_code, reply.json()["code"]) == (503, "storage_error")
            assert "secret-place" not in reply.text
        assert client.get("/health").status_code == 200
        metrics = client.get("/metrics").text
    assert "secret-place.db is damaged" in caplog.text
    assert 'beliefkit_request_seconds_count{method="GET",route="/ready",status="503"} 1.0' in metrics
    assert 'entities",status="200"} 1.0' in metrics
    assert "private" not in metrics
