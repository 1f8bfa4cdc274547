"""Test the behaviors that vary among OpenAI-compatible servers, against a local HTTP server."""

import json
import socket
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from email.utils import formatdate
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beliefkit import Store
from beliefkit.common.errors import InvalidInput, ModelError, ModelUnavailable
from beliefkit.models.errors import CallFailedError, RequestRejectedError
from beliefkit.models.load import load_embedder, load_model
from beliefkit.models.protocol import Prompt
from beliefkit.models.remote import endpoint
from beliefkit.models.remote.throttle import AdaptiveThrottle
from tests.scripted_server import Response, ScriptedServer, make_error_response

API_KEY = "sk-test-0123456789"
PREFILL = '{"final_answer": "'
HELLO_PROMPT = Prompt([{"role": "user", "content": "Hello"}])
MULTI_MESSAGE_PROMPT = Prompt(
    [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "One."},
        {"role": "user", "content": "Two."},
    ],
    max_tokens=9,
)


@pytest.fixture(autouse=True)
def retry_delays(monkeypatch):
    """Record the delays between attempts instead of sleeping."""
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    delays = []
    monkeypatch.setattr(endpoint, "time", SimpleNamespace(sleep=delays.append))
    return delays


@pytest.fixture
def make_remote_model():
    """Return a factory that starts a server and returns a model connected to it, and the server.

    The factory takes a script, or responses to send in order. The last response is repeated.
    """
    with ExitStack() as stack:

        def start_server(*responses, **options):
            def get_next_response(_):
                return responses[min(len(server.requests), len(responses)) - 1]

            server = stack.enter_context(
                ScriptedServer(responses[0] if callable(responses[0]) else get_next_response)
            )
            options = {"api_key_env": "OPENAI_API_KEY"} | options
            return load_model("openai/org/m", base_url=server.url, **options), server

        yield start_server


def make_gemini_429(quota_id):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "41s"}]
    body = [{"error": {"code": 429, "message": "You exceeded your current quota.", "details": details}}]
    return Response(status=429, body=body)


def test_request_has_settings_and_reply_has_usage(make_remote_model):
    model, server = make_remote_model("Good morning", temperature=0.5, max_tokens=7, extra_body={"top_k": 3})
    reply = model.ask(HELLO_PROMPT)
    assert server.requests == [
        {"model": "org/m", "messages": HELLO_PROMPT.messages, "temperature": 0.5, "max_tokens": 7, "top_k": 3}
    ]
    assert server.headers[0]["Authorization"] == f"Bearer {API_KEY}"
    assert (reply.text, reply.finish_reason, reply.served_model) == ("Good morning", "stop", "org/m")
    assert (reply.input_tokens, reply.output_tokens) == (9, 3)


def test_base_url_from_environment_needs_no_key(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    with ScriptedServer(lambda _: "Hi") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/chat/completions/")
        assert load_model("openai/m").ask(HELLO_PROMPT).text == "Hi"
    assert server.paths == ["/v1/chat/completions"]


@pytest.fixture
def openai_account(monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj-private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: gateway-private\nauthorization: Bearer private")


@pytest.mark.parametrize("api_key_env", [None, "OTHER_KEY"])
def test_base_url_receives_no_openai_credentials(openai_account, monkeypatch, api_key_env):
    monkeypatch.setenv("OTHER_KEY", "other-key")
    with ScriptedServer(lambda _: "Hi") as server:
        load_model("openai/m", base_url=server.url, api_key_env=api_key_env).ask(HELLO_PROMPT)
    sent_headers = str(dict(server.headers[0]))
    assert API_KEY not in sent_headers
    assert "private" not in sent_headers
    assert ("Bearer other-key" in sent_headers) == bool(api_key_env)


@pytest.mark.parametrize("repeats_url", [False, True])
def test_server_in_environment_receives_openai_credentials(monkeypatch, repeats_url):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    with ScriptedServer(lambda _: "Hi") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
        load_model("openai/m", base_url=server.url if repeats_url else None).ask(HELLO_PROMPT)
    assert server.headers[0]["Authorization"] == f"Bearer {API_KEY}"
    assert server.headers[0]["OpenAI-Organization"] == "org-private"


def test_401_from_base_url_names_api_key_env():
    with (
        ScriptedServer(lambda _: make_error_response(401, "No key")) as server,
        pytest.raises(InvalidInput, match=r"no API key was sent.*api_key_env"),
    ):
        load_model("openai/m", base_url=server.url).ask(HELLO_PROMPT)


def test_url_credentials_are_sent_but_redacted():
    with ScriptedServer(lambda _: make_error_response(401, "bad hunter2 or t0ken")) as server:
        model = load_model("openai/m", base_url=server.url.replace("//", "//me:hunter2@") + "?key=t0ken")
        with pytest.raises(InvalidInput, match=r"bad \[hidden\] or \[hidden\]") as raised:
            model.ask(HELLO_PROMPT)
    assert server.paths == ["/v1/chat/completions?key=t0ken"]
    assert "hunter2" not in str(raised.value)
    assert model.describe()["base_url"] == server.url


def reject_unsupported_parameters(body):
    roles = [message["role"] for message in body["messages"]]
    if "max_tokens" in body:
        return make_error_response(
            400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        )
    if "temperature" in body:
        return make_error_response(
            400, "'temperature' does not support 0 with this model. Only the default is supported."
        )
    if "system" in roles:
        return make_error_response(400, "System role not supported")
    return body["messages"][-1]["content"]


def test_concurrent_calls_share_adaptations(make_remote_model, caplog):
    barrier = threading.Barrier(8, timeout=30)

    def handle_request(body):
        if "max_tokens" in body:
            barrier.wait()
        return reject_unsupported_parameters(body)

    model, server = make_remote_model(handle_request)
    with ThreadPoolExecutor(8) as pool:
        assert {reply.text for reply in pool.map(model.ask, [MULTI_MESSAGE_PROMPT] * 8)} == {
            "Be brief.\n\nOne.\n\nTwo."
        }
    assert model.describe()["adaptations"] == ["max_completion_tokens", "no_system_role", "no_temperature"]
    assert len(caplog.records) == 3
    server.requests.clear()
    model.ask(MULTI_MESSAGE_PROMPT)
    assert [request["max_completion_tokens"] for request in server.requests] == [9]


@pytest.mark.parametrize("status", [400, 422, 500])
@pytest.mark.parametrize("accepts_system_role", [True, False])
def test_messages_are_merged_when_roles_must_alternate(make_remote_model, status, accepts_system_role):
    def handle_request(body):
        roles = [message["role"] for message in body["messages"]]
        if any(a == b for a, b in pairwise(roles)) or (roles[0] == "system" and not accepts_system_role):
            return make_error_response(
                status, "Conversation roles must alternate user/assistant/user/assistant/..."
            )
        return "|".join(message["content"] for message in body["messages"])

    model, _ = make_remote_model(handle_request)
    assert (
        model.ask(MULTI_MESSAGE_PROMPT).text
        == "Be brief." + ("|" if accepts_system_role else "\n\n") + "One.\n\nTwo."
    )


def test_unresolved_rejection_records_no_adaptation(make_remote_model):
    model, server = make_remote_model(
        make_error_response(400, "max_tokens is too large: this model has only 4 left")
    )
    with pytest.raises(ModelError, match="too large"):
        model.ask(MULTI_MESSAGE_PROMPT)
    assert len(server.requests) == 2
    assert model.describe()["adaptations"] == []


@pytest.mark.parametrize("message", ["Unrecognized request argument: top_k", "temperature must be at most 2"])
def test_rejected_user_setting_raises_invalid_input(make_remote_model, message):
    model, _ = make_remote_model(make_error_response(400, message), temperature=3, extra_body={"top_k": 3})
    with pytest.raises(InvalidInput, match="Change or omit"):
        model.ask(HELLO_PROMPT)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_header_sets_delay(make_remote_model, retry_delays, as_date):
    retry_after = formatdate(time.time() + 60, usegmt=True) if as_date else "60"
    model, _ = make_remote_model(
        make_error_response(429, "Quota of requests reached", headers={"Retry-After": retry_after}), "Hi"
    )
    assert model.ask(HELLO_PROMPT).text == "Hi"
    assert retry_delays == [pytest.approx(55, abs=5)]


@pytest.mark.parametrize(
    "fault",
    [
        make_error_response(500, "Oops"),
        Response(status=502, body="<html>Bad gateway</html>"),
        make_error_response(429, "Slow down", headers={"Retry-After": "soon"}),
        make_error_response(429, "Quota exceeded for requests per minute"),
        make_error_response(429, "Resource has been exhausted (e.g. check quota)."),
        make_error_response(429, "Limit on tokens per day reached. Please try again in 200ms."),
        Response(drop=True),
        Response(body={"error": {"code": 502, "message": "Provider returned error"}}),
    ],
)
def test_transient_error_is_retried_up_to_limit(make_remote_model, retry_delays, fault):
    model, server = make_remote_model(*[fault] * (endpoint.MAX_ATTEMPTS + 2), "Hi")
    with pytest.raises(ModelError) as raised:
        model.ask(HELLO_PROMPT)
    assert not isinstance(raised.value, ModelUnavailable)
    assert len(server.requests) == endpoint.MAX_ATTEMPTS
    assert all(earlier < later for earlier, later in pairwise(retry_delays))
    assert model.ask(HELLO_PROMPT).text == "Hi"


@pytest.mark.parametrize(
    ("fault", "error_class", "cause"),
    [
        (
            make_error_response(429, "Check your plan", code="insufficient_quota"),
            ModelUnavailable,
            "exhausted",
        ),
        (make_error_response(429, "You exceeded your current quota"), ModelUnavailable, "exhausted"),
        (
            make_error_response(429, "Tokens per day: try again in 1h2m3.5s"),
            ModelUnavailable,
            "wait of 3724 s",
        ),
        (make_error_response(429, "Rate limit exceeded: free-models-per-day"), ModelUnavailable, "exhausted"),
        (
            make_error_response(400, "You have reached your specified API usage limits."),
            ModelUnavailable,
            "exhausted",
        ),
        (Response(status=400, body={"detail": "Server is pinned to 'other'"}), InvalidInput, "'org/m'"),
        (Response(" \n", message_fields={"reasoning": "Paris"}), CallFailedError, "only thinking"),
        (make_error_response(429, "Request too large on tokens per min"), RequestRejectedError, "too large"),
        (make_error_response(402, "Pay first"), ModelUnavailable, "exhausted"),
        (
            make_error_response(429, "Daily limit", headers={"Retry-After": "7200"}),
            ModelUnavailable,
            "7200 s",
        ),
        (make_error_response(401, f"Incorrect API key provided: {API_KEY}"), InvalidInput, "OPENAI_API_KEY"),
        (make_error_response(400, "API key not valid"), InvalidInput, "OPENAI_API_KEY"),
        (make_error_response(403, "Forbidden"), InvalidInput, "refused access"),
        (make_error_response(404, "No such thing"), InvalidInput, "'org/m'"),
        (make_error_response(400, "org/m is not a valid model ID"), InvalidInput, "'org/m'"),
        (Response(status=307, headers={"Location": "/v2/chat/completions"}), InvalidInput, "base URL"),
        (make_error_response(403, "Your input was flagged"), RequestRejectedError, "flagged"),
        (
            make_error_response(400, f"Context too long for {API_KEY}\x1b[2J"),
            RequestRejectedError,
            "too long",
        ),
        (Response(None), CallFailedError, "no complete reply"),
        (Response("Half a", finish_reason="error"), CallFailedError, "no complete reply"),
        (Response("", finish_reason="length"), CallFailedError, "`max_tokens`"),
        (Response(body={"choices": []}), CallFailedError, "other than a reply"),
        (Response(body={"choices": [{"message": None}]}), CallFailedError, "other than a reply"),
        (
            Response(body={"error": {"message": f"Upstream died: {API_KEY}"}}),
            CallFailedError,
            "Upstream died",
        ),
        (Response(body="<html>Sign in</html>"), CallFailedError, "Sign in"),
        (Response(body=b"\xff\xfe"), CallFailedError, "other than a reply"),
        (Response(body="[" * 100_000), CallFailedError, "other than a reply"),
    ],
)
def test_permanent_error_is_raised_without_retry_or_key(make_remote_model, fault, error_class, cause):
    model, server = make_remote_model(fault)
    with pytest.raises(error_class, match=cause) as raised:
        model.ask(HELLO_PROMPT)
    assert raised.type is error_class
    assert len(server.requests) == 1
    formatted_traceback = "".join(traceback.format_exception(raised.value))
    assert API_KEY not in formatted_traceback
    assert "\x1b" not in formatted_traceback


@pytest.mark.parametrize(
    "fault", [make_gemini_429("RequestsPerMinute"), make_error_response(429, "Please retry in 41.0s")]
)
def test_retry_delay_in_body_is_used_and_logged(make_remote_model, retry_delays, caplog, fault):
    assert make_remote_model(fault, "Hi")[0].ask(HELLO_PROMPT).text == "Hi"
    assert retry_delays == [41]
    assert "Rate limited" in caplog.text and "41 s" in caplog.text


def test_provider_error_is_unwrapped_from_gateway_error(make_remote_model):
    provider_error = json.dumps(
        {"error": {"message": "This model does not support assistant message prefill"}}
    )
    gateway_error = {"error": {"message": "Provider returned error", "metadata": {"raw": provider_error}}}
    model, _ = make_remote_model(Response(status=400, body=gateway_error), "Paris")
    assert model.ask(Prompt(HELLO_PROMPT.messages, PREFILL)).text == "Paris"
    assert model.describe()["adaptations"] == ["no_prefill"]


def test_only_default_max_tokens_is_lowered_to_fit_context(make_remote_model):
    def enforce_context_limit(body):
        return (
            "Hi"
            if body["max_tokens"] <= 1500
            else make_error_response(400, "The maximum context length is 2048 tokens")
        )

    model, server = make_remote_model(enforce_context_limit, default_max_tokens=4096)
    assert [model.ask(HELLO_PROMPT).details["max_tokens"] for _ in range(2)] == [1024, 1024]
    assert [request["max_tokens"] for request in server.requests] == [4096, 2048, 1024, 1024]
    with pytest.raises(RequestRejectedError, match="context length"):
        model.ask(Prompt(HELLO_PROMPT.messages, max_tokens=4096))


@pytest.mark.parametrize(("finish_reason", "expected_max_tokens"), [("length", 1024), ("stop", 4096)])
def test_lowered_max_tokens_persists_only_after_looping_reply(
    make_remote_model, finish_reason, expected_max_tokens
):
    delayed_response = Response(delay=60)
    model, _ = make_remote_model(
        delayed_response,
        delayed_response,
        Response("And", finish_reason=finish_reason),
        default_max_tokens=4096,
        timeout=0.5,
    )
    assert [model.ask(HELLO_PROMPT).details["max_tokens"] for _ in range(2)] == [1024, expected_max_tokens]


@pytest.mark.parametrize(("output_tokens", "expected_max_tokens"), [(10, 256), (100, 400), (1500, 4096)])
def test_timeout_lowers_max_tokens_by_observed_reply_length(output_tokens, expected_max_tokens):
    def handle_request(body):
        if body["messages"] == HELLO_PROMPT.messages:
            return Response("Hi", completion_fields={"usage": {"completion_tokens": output_tokens}})
        is_too_long = body["max_tokens"] > expected_max_tokens or len(server.requests) == 21
        return Response("And and", finish_reason="length", delay=60 * is_too_long)

    looping_prompt = Prompt([{"role": "user", "content": "Go on"}])
    with ScriptedServer(handle_request) as server, ThreadPoolExecutor(3) as pool:
        model = load_model(
            "openai/m", base_url=server.url, default_max_tokens=4096, timeout=1, throttle=AdaptiveThrottle(1)
        )
        assert {model.ask(HELLO_PROMPT).details["max_tokens"] for _ in range(20)} == {4096}
        # Two of these calls are queued while the first times out.
        assert [reply.details["max_tokens"] for reply in pool.map(model.ask, [looping_prompt] * 3)] == [
            expected_max_tokens
        ] * 3
    assert [request["max_tokens"] for request in server.requests[20:]] == [4096, *[expected_max_tokens] * 3]


def test_forbidden_logprobs_are_omitted(make_remote_model):
    refusal = make_error_response(403, "You are not allowed to request logprobs from this model")
    model, _ = make_remote_model(lambda body: refusal if body.get("logprobs") else "Hi")
    assert model.ask(Prompt(HELLO_PROMPT.messages, wants_logprobs=True)).text == "Hi"
    assert model.describe()["adaptations"] == ["no_logprobs"]


@pytest.mark.parametrize(("max_logprobs", "adaptation"), [(5, "fewer_logprobs"), (0, "no_logprobs")])
def test_top_logprobs_adapts_to_server_limit(make_remote_model, max_logprobs, adaptation):
    def handle_request(body):
        if body.get("top_logprobs", 0) > max_logprobs:
            return make_error_response(400, f"top_logprobs must be at most {max_logprobs}")
        return Response("Hi", token_logprobs=[{"Hi": -0.1, "Ho": -3, "Hu": -9999}])

    model, _ = make_remote_model(handle_request)
    tokens = model.ask(Prompt(HELLO_PROMPT.messages, wants_logprobs=True)).tokens
    assert [token.top_logprobs for token in tokens] == ([{"Hi": -0.1, "Ho": -3}] if max_logprobs else [])
    assert adaptation in model.describe()["adaptations"]


def test_unresponsive_server_times_out(make_remote_model):
    model, _ = make_remote_model(Response("Late", delay=60), timeout=0.2)
    with pytest.raises(ModelError, match="timed out"):
        model.ask(HELLO_PROMPT)


def test_unreachable_server_fails_fast(retry_delays):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
    with pytest.raises(ModelUnavailable, match=f"Cannot reach http://127.0.0.1:{port}/v1"):
        load_model("openai/m", base_url=f"http://127.0.0.1:{port}/v1").ask(HELLO_PROMPT)
    assert sum(retry_delays) < 2


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (Response(refusal="I cannot help."), "I cannot help."),
        ("<think>Hm.</think>Paris", "<think>Hm.</think>Paris"),
        (Response([{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Paris"}]), "Paris"),
        (f"Your key is {API_KEY}", "Your key is [hidden]"),
        (Response(body={"choices": [{"message": {"content": "Bare"}}]}), "Bare"),
    ],
)
def test_reply_text_is_extracted_from_response(make_remote_model, response, expected):
    assert make_remote_model(response)[0].ask(HELLO_PROMPT).text == expected


@pytest.mark.parametrize(
    ("response", "is_continuation"),
    [
        (Response('Paris", "why": "a {b}"}'), True),
        (Response('Paris", "why": "cut o', finish_reason="length"), True),
        (Response('Paris", "sure": True}'), True),
        (Response('{"final_answer": "Paris"}'), False),
        (Response('```json\n{\n "final_answer": "Paris"}\n```'), False),
        (Response("I would say Paris."), False),
        (Response("<think>Perhaps", finish_reason="length"), False),
    ],
)
def test_prefill_is_prepended_only_to_continuation(make_remote_model, response, is_continuation):
    model, server = make_remote_model(response)
    assert (
        model.ask(Prompt(HELLO_PROMPT.messages, PREFILL)).text == PREFILL * is_continuation + response.content
    )
    assert server.requests[0]["messages"][-1] == {"role": "assistant", "content": PREFILL}


def test_prefilled_json_is_complete_whether_continued_or_restarted(make_remote_model):
    responses = []
    model, _ = make_remote_model(lambda _: responses.pop())

    @given(st.text(), st.text(), st.booleans())
    def check_reply(answer, reasoning, is_continuation):
        expected = json.dumps({"final_answer": answer, "reasoning": reasoning})
        responses.append(expected.removeprefix(PREFILL * is_continuation))
        assert model.ask(Prompt(HELLO_PROMPT.messages, PREFILL)).text == expected

    check_reply()


def test_rejected_prefill_is_omitted_and_recorded(make_remote_model):
    model, server = make_remote_model(
        make_error_response(400, "The conversation must end with a user message."), "Paris}"
    )
    assert model.ask(Prompt(HELLO_PROMPT.messages, PREFILL)).text == "Paris}"
    assert server.requests[1]["messages"] == HELLO_PROMPT.messages
    assert model.describe()["adaptations"] == ["no_prefill"]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("gpt-4o", {}, "hf/REPO_OR_PATH.*openai/NAME.*simulated/NAME"),
        ("openai/", {}, "Unknown model"),
        ("openai/m", {"base_url": "localhost:8000"}, "not a valid HTTP URL"),
        ("openai/m", {"base_url": "http://127.0.0.1:port"}, "not a valid HTTP URL"),
        ("openai/m", {"base_url": "http://127.0.0.1/v\x001"}, "not a valid HTTP URL"),
        ("openai/m", {"api_key_env": API_KEY}, "name, not the key"),
        ("openai/m", {"temperature": float("nan")}, "temperature"),
        ("openai/m", {"max_tokens": 0}, "tokens"),
        ("openai/m", {"timeout": 0}, "timeout"),
        ("openai/m", {"extra_body": {"stream": True}}, "stream"),
        ("hf/some/model", {}, "does not accept `base_url`"),
    ],
)
def test_invalid_setting_is_rejected_before_any_call(name, options, cause):
    with ScriptedServer(lambda _: "Hi") as server, pytest.raises(InvalidInput, match=cause) as raised:
        load_model(name, **{"base_url": server.url, **options})
    assert API_KEY not in str(raised.value)


def test_remote_embeddings_are_batched_ordered_and_normalized():
    def embed_in_reverse_order(body):
        data = [{"index": i, "embedding": [int(text), 4]} for i, text in enumerate(body["input"])]
        return Response(body={"data": data[::-1]})

    with ScriptedServer(embed_in_reverse_order) as server:
        vectors = load_embedder("openai/e", base_url=server.url).embed([str(n) for n in range(40)])
    assert len(server.requests) == 2
    assert vectors[3] == pytest.approx([0.6, 0.8])
    assert [4 * x / y for x, y in vectors] == pytest.approx(list(range(40)))


def test_embedding_batch_is_halved_until_accepted():
    def enforce_batch_limit(body):
        return (
            [[int(text), 1] for text in body["input"]]
            if len(body["input"]) <= 10
            else make_error_response(413, "Many")
        )

    with ScriptedServer(enforce_batch_limit) as server:
        vectors = load_embedder("openai/e", base_url=server.url).embed([str(n) for n in range(35)])
    assert [len(request["input"]) for request in server.requests] == [32, 16, 8, 8, 8, 8, 3]
    assert [x / y for x, y in vectors] == pytest.approx(list(range(35)))


@pytest.mark.parametrize("status", [400, 500])
def test_text_over_token_limit_is_truncated(status):
    def enforce_length_limit(body):
        if any(len(text) > 300 for text in body["input"]):
            return make_error_response(status, "input is too large to process")
        return [[len(text), 1] for text in body["input"]]

    with ScriptedServer(enforce_length_limit) as server:
        embedder = load_embedder("openai/e", base_url=server.url)
        assert [x / y for x, y in embedder.embed(["a", "字" * 800, "bb"])] == pytest.approx([1, 200, 2])
        embedder.embed(["a"] * 32)
    assert len(server.requests[-1]["input"]) == 32


@pytest.mark.parametrize(
    ("name", "expected_prefixes"),
    [("intfloat/e5-small-v2", ("query: ", "passage: ")), ("text-embedding-3-small", ("", ""))],
)
def test_search_embeds_queries_and_passages_with_model_prefixes(name, expected_prefixes):
    with ScriptedServer(lambda body: [[1, len(text)] for text in body["input"]]) as server:
        embedder = load_embedder(f"openai/{name}", base_url=server.url)
        with Store(":memory:", embedder=embedder) as store:
            store.write("ada", "city", "Porto", "hr")
            store.search("home")
    query, passage = (request["input"][0] for request in server.requests[-2:])
    assert (query.partition("home")[0], passage.partition("ada")[0]) == expected_prefixes


@pytest.mark.parametrize("vectors", [[[1.0]], [[1.0], [1.0, 2.0]], [[], []], [[1.0], [float("nan")]]])
def test_invalid_embeddings_raise_model_error(vectors):
    with ScriptedServer(lambda _: vectors) as server, pytest.raises(ModelError):
        load_embedder("openai/e", base_url=server.url).embed(["a", "b"])
