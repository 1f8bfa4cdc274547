"""Test runs against servers that rate-limit, queue or reject requests."""

import threading
import time
from itertools import pairwise

import pytest

from beliefkit.common.errors import ModelUnavailable
from beliefkit.models.remote import throttle
from beliefkit.soba import run_suite
from tests.scripted_server import ScriptedServer, make_error_response
from tests.soba.test_run_resume import answer_request, load_records

pytestmark = pytest.mark.usefixtures("no_report_page")


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(throttle, "INITIAL_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(throttle, "MAX_PAUSE_SECONDS", 0.04)


def run_with_server(script, output_directory, **options):
    with ScriptedServer(script) as server:
        return run_suite(
            "openai/scripted", output_directory, base_url=server.url, **{"n_facts": 1, **options}
        ), server


def make_rate_limited_script(max_calls, window_seconds):
    timestamps, lock = [], threading.Lock()

    def handle_request(body):
        with lock:
            if sum(time.monotonic() - timestamp < window_seconds for timestamp in timestamps) >= max_calls:
                return make_error_response(429, "Too many requests")
            timestamps.append(time.monotonic())
        return answer_request(body)

    return handle_request


def make_serial_script(delay_seconds, rejection=None):
    """Serve one request at a time. Concurrent requests get `rejection`, or block if it is None."""
    lock = threading.Lock()

    def handle_request(body):
        if not lock.acquire(blocking=rejection is None):
            return rejection
        time.sleep(delay_seconds)
        lock.release()
        return answer_request(body)

    return handle_request


def test_rate_limit_without_retry_after_is_logged_and_retried(tmp_path, caplog):
    report, _ = run_with_server(make_rate_limited_script(7, 0.8), tmp_path)
    assert report.unfinished is None
    assert "Rate limited" in caplog.text and "waiting" in caplog.text


def test_loading_server_is_retried_until_ready(tmp_path):
    loading_errors = [make_error_response(503, "Loading model")] * 12
    report, server = run_with_server(
        lambda body: loading_errors.pop() if loading_errors else answer_request(body), tmp_path
    )
    assert (report.unfinished, len(server.requests)) == (None, 12 + 20)


@pytest.mark.parametrize(
    "rejection",
    [make_error_response(500, "Context size has been exceeded"), make_error_response(429, "One only")],
)
def test_rejected_concurrent_calls_reduce_concurrency_to_one(tmp_path, caplog, rejection):
    report, server = run_with_server(make_serial_script(0.03, rejection), tmp_path)
    assert report.unfinished is None and len(server.requests) < 30
    assert "concurrent calls to 1" in caplog.text


def test_server_queue_timeouts_do_not_fail_trials(tmp_path, caplog):
    report, _ = run_with_server(make_serial_script(0.1), tmp_path, timeout=0.55)
    assert report.unfinished is None
    assert "timed out" in caplog.text and "concurrent calls to 1" in caplog.text


def test_healthy_server_gets_full_concurrency(tmp_path):
    barrier, warm_up_slots = threading.Barrier(8, timeout=20), threading.Semaphore(12)

    def handle_request(body):
        if not warm_up_slots.acquire(blocking=False):
            barrier.wait()
        return answer_request(body)

    assert run_with_server(handle_request, tmp_path)[0].unfinished is None


def test_retry_timeout_stops_run_and_records_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(throttle, "TIMEOUT_SECONDS", 0.2)
    with pytest.raises(ModelUnavailable, match=r"No call was accepted.*Slow down"):
        run_with_server(lambda _: make_error_response(429, "Slow down"), tmp_path, n_facts=12, concurrency=1)
    assert [record["cause"] for record in load_records(tmp_path)] == ["rate_limited"]


def test_exhausted_quota_stops_after_one_request(tmp_path):
    quota_error = make_error_response(429, "Rate limit exceeded: free-models-per-day")
    with ScriptedServer(lambda _: quota_error) as server, pytest.raises(ModelUnavailable, match="exhausted"):
        run_suite("openai/scripted", tmp_path, base_url=server.url, suite="quick")
    assert len(server.requests) == 1


def test_rate_option_spaces_calls(monkeypatch):
    clock, start_times = [0.0], []
    monkeypatch.setattr(throttle, "monotonic", lambda: clock[0])
    monkeypatch.setattr(threading.Condition, "wait", lambda _, seconds: clock.append(clock.pop() + seconds))
    limiter = throttle.AdaptiveThrottle(8, rate=30)
    for _ in range(4):
        with limiter.acquire_slot():
            start_times.append(clock[0])
    assert [later - earlier for earlier, later in pairwise(start_times)] == [2, 2, 2]
