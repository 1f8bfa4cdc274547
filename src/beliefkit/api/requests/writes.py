"""Requests that record, withdraw or erase claims."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any

from beliefkit.api.requests.base import ClaimInputs, FactInputs, Request, TimeInput
from beliefkit.api.results import DEFAULT_CONFIDENCE, Erasure, Remembered, Verdict
from beliefkit.models.protocol import Model


class WriteRequest(Request[Verdict]):
    """Record a source's claim that a fact has a value, and decide the fact again.

    The claim is stored durably even if other sources outweigh it. It replaces the same source's earlier
    claim on the fact, unless `also` is set.

    Args:
        entity: What the fact is about, such as "person/ada".
        key: The attribute of the entity, such as "employer".
        value: The claimed value: any JSON value except null.
        source: Who made the claim. Over HTTP, a token with exactly one source may omit it.
        confidence: How sure the source is, from 0 to 100.
        observed_at: When the source made the claim, as a datetime or in ISO 8601. Defaults to now.
        valid_from: When the value became true, according to the source. With a future time the claim is a
            plan, which has no vote until then.
        summary: The claim as a sentence, which `search` indexes.
        metadata: A JSON object to store with the claim.
        agent: The program that recorded the claim. It has no vote. A server uses the token's name, unless
            a service token sets it.
        request_id: An idempotency key, unique per source. Repeating it returns the original verdict.
        force: Record a person's ruling, which outranks every claim. Over HTTP it requires an admin token.
        overwrite: Replace the belief under the "iranti" policy. Other policies reject it. Over HTTP it
            requires an admin token.
        evidence_version: With `force`, the version from `why` or `review` that the ruling is based on.
        also: Add the value to the source's other values, which makes the belief a list.
        valid_until: When the value stopped, or will stop, being true. The value that the source gave
            earlier then stands again.
        depends_on: The facts that the claim was derived from, each an entity and a key. The claim has a vote
            only while each of them has the value that it has now.

    Returns:
        The verdict, with the resulting belief. If `request_id` belongs to a different claim, nothing is
        recorded and `Store` returns that claim's verdict with `refused=True`.

    Raises:
        InvalidInput: An argument is invalid.
        RequestIdConflict: `request_id` belongs to a claim that was erased. A client from `connect` also
            raises it in place of returning `refused=True`.
        EvidenceChanged: A claim or ruling was recorded after `evidence_version` was read.
    """

    entity: str
    key: str
    value: Any
    source: str
    _: KW_ONLY
    confidence: float = DEFAULT_CONFIDENCE
    observed_at: TimeInput | None = None
    valid_from: TimeInput | None = None
    summary: str | None = None
    metadata: Mapping[str, Any] | None = None
    agent: str | None = None
    request_id: str | None = None
    force: bool = False
    overwrite: bool = False
    evidence_version: str | None = None
    also: bool = False
    valid_until: TimeInput | None = None
    depends_on: FactInputs | None = None


class WriteManyRequest(Request[list[Verdict]]):
    """Record several claims in order, in one transaction: either all are recorded or none.

    Args:
        claims: Up to 10,000 claims, each a `Claim` or a dict of the arguments of `write`.

    Returns:
        For each claim, the verdict that `write` would return.

    Raises:
        InvalidInput: A claim is invalid, or its `request_id` belongs to a different claim. The message
            gives the claim's index.
        EvidenceChanged: A ruling's `evidence_version` is out of date.
    """

    claims: ClaimInputs


class DenyRequest(Request[Verdict]):
    """Record a source's claim that a fact does not have a value.

    A denial counts against that value only, and supports no other.

    Args:
        entity: What the fact is about, such as "person/ada".
        key: The attribute of the entity, such as "employer".
        value: The denied value: any JSON value except null.
        source: Who made the denial. Over HTTP, a token with exactly one source may omit it.
        confidence: How sure the source is, from 0 to 100.
        observed_at: When the source made the denial. Defaults to now.
        summary: The denial as a sentence.
        metadata: A JSON object to store with the denial.
        agent: The program that recorded the denial, as in `write`.
        request_id: An idempotency key, as in `write`.

    Returns:
        The verdict. Its `belief` is None if no value remains.

    Raises:
        InvalidInput: An argument is invalid, or the key's schema has `list=True`.
    """

    entity: str
    key: str
    value: Any
    source: str
    _: KW_ONLY
    confidence: float = DEFAULT_CONFIDENCE
    observed_at: TimeInput | None = None
    summary: str | None = None
    metadata: Mapping[str, Any] | None = None
    agent: str | None = None
    request_id: str | None = None


class NoteRequest(Request[Verdict]):
    """Store a sentence that has no key, so that `search` and `context` can find it.

    Args:
        text: The sentence to store.
        source: Who said it. Over HTTP, a token with exactly one source may omit it.
        about: The entity that the note is about. Defaults to `source`.
        observed_at: When it was said. Defaults to now.
        metadata: A JSON object to store with the note.
        agent: The program that recorded the note, as in `write`.
        request_id: An idempotency key, as in `write`.
        pin: True keeps the note in every `context`, and False removes this source's pin. By default a
            repeated note keeps its pin.

    Returns:
        The verdict. Its `key` is derived from `text`, and identifies the note in `retract` and `forget`.

    Raises:
        InvalidInput: `text` is blank or too long, or another argument is invalid.
    """

    text: str
    _: KW_ONLY
    source: str
    about: str | None = None
    observed_at: TimeInput | None = None
    metadata: Mapping[str, Any] | None = None
    agent: str | None = None
    request_id: str | None = None
    pin: bool | None = None


class RememberRequest(Request[Remembered]):
    """Extract claims from a text or a conversation with a chat model, and record all of them or none.

    Args:
        text: The text to read, or a list of messages. Pass either `text` or `messages`.
        source: The speaker, recorded as the source of the claims. Pass either `source` or `user`.
        model: A model name such as "openai/NAME", a model object, or a function from messages to the
            reply's text. A server uses the model that it was started with, and rejects this argument.
        entity: The entity that the text is about, if known.
        confidence: How sure the speaker is, from 0 to 100.
        observed_at: When the text was said. Defaults to now.
        agent: The program that recorded the claims, as in `write`.
        timeout: Seconds to wait for each reply of the model. A server allows at most 120.
        messages: OpenAI-style chat messages. Only the user's messages are evidence.
        user: The speaker, who also owns the facts about themselves and may ask to have one erased.
        request_id: An idempotency key. Repeating it calls no model and records nothing.
        metadata: A JSON object to store with each claim.
        keep: Also store each of the speaker's messages as a note, even if the model fails.

    Returns:
        The verdicts, the beliefs that changed, and the model's proposals that were skipped.

    Raises:
        InvalidInput: An argument is invalid, or there is no model.
        ModelError: The model failed or exceeded `timeout`, or gave an unreadable reply without `keep`.
    """

    text: str | Sequence[Any] | None = None
    _: KW_ONLY
    source: str | None = None
    model: str | Model | Callable[..., Any] | None = None
    entity: str | None = None
    confidence: float = DEFAULT_CONFIDENCE
    observed_at: TimeInput | None = None
    agent: str | None = None
    timeout: float = 120
    messages: Sequence[Any] | None = None
    user: str | None = None
    request_id: str | None = None
    metadata: Mapping[str, Any] | None = None
    keep: bool = True


class RetractRequest(Request[Verdict]):
    """Withdraw a source's claims on a fact, or the fact's ruling. They stay in the history.

    Args:
        entity: What the fact is about.
        key: The attribute of the entity.
        source: The source whose claims to withdraw. With `ruling` it is optional, and must be the
            ruling's source.
        value: Withdraw only the claims for this value.
        ruling: Withdraw the ruling and keep the claims. Over HTTP it requires an admin token.
        evidence_version: With `ruling`, the version from `why` or `review` that the decision is based on.

    Returns:
        The verdict on the remaining claims. Its `belief` is None if none remains.

    Raises:
        NotFound: There is no such claim or ruling.
        EvidenceChanged: A claim or ruling was recorded after `evidence_version` was read.
        InvalidInput: An argument is invalid.
    """

    entity: str
    key: str
    source: str | None = None
    _: KW_ONLY
    value: Any = None
    ruling: bool = False
    evidence_version: str | None = None


class ResetRequest(Request[list[Verdict]]):
    """Withdraw every claim and ruling on a fact, or on all facts of an entity. They stay in the history.

    Args:
        entity: The entity to reset.
        key: The one fact to reset. Defaults to all facts of the entity.

    Returns:
        A verdict for each fact that was reset.

    Raises:
        InvalidInput: `entity` or `key` is not a valid name.
    """

    entity: str
    key: str | None = None


class ForgetRequest(Request[Erasure]):
    """Permanently erase a fact, an entity, the claims of a source or a request, or the whole namespace.

    Unlike `retract` and `reset`, this also erases the history, and cannot be undone.

    Args:
        entity: The entity whose facts to erase.
        key: With `entity`, the one fact to erase.
        all: Erase the whole namespace, including its settings.
        source: Erase this source's claims: on the fact given by `entity` and `key`, or else on all facts.
        request_id: Erase the claims that were recorded with this idempotency key.
        mentions: Also erase other data that names the entity, or contains the fact's values.
        drop: With `all`, also erase the namespace's name and tokens. Active service tokens are kept.
        dry_run: Report what would be erased, and change nothing.
        agent: Erase every claim that this agent wrote, under any source. With `entity`, `key` and
            `source`, erase only this agent's claims among those. It excludes the other selectors.

    Returns:
        The numbers of facts and claims erased, and where the erased text still occurs.

    Raises:
        InvalidInput: The arguments select nothing, or cannot be combined.
    """

    entity: str | None = None
    key: str | None = None
    _: KW_ONLY
    all: bool = False
    source: str | None = None
    request_id: str | None = None
    mentions: bool = False
    drop: bool = False
    dry_run: bool = False
    agent: str | None = None
