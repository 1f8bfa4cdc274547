"""The memory suite's retrieval step: populate and search each trial's memory before its challenge."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any, cast

from beliefkit.api.results import Verdict
from beliefkit.common.errors import InvalidInput, ModelError, ModelUnavailable
from beliefkit.common.messages import Message, Parameter, get_message
from beliefkit.memory.store import Store
from beliefkit.models.protocol import Embedder, Prompt, Reply, is_local
from beliefkit.soba.runs.calls import build_failure_record, build_reply_record
from beliefkit.soba.runs.replies import CallRecord, ReplyIndex, RetrievedContext
from beliefkit.soba.runs.settings import ModelUnderTest
from beliefkit.soba.suites.memory.archive import USER, Archive, Note
from beliefkit.soba.suites.memory.recall import retrieve_context
from beliefkit.soba.suites.memory.retrieval_errors import classify_retrieval
from beliefkit.soba.trial import Trial

_TIMEOUT_SECONDS = 86_400
"""Effectively unlimited: a remote model has its own timeout, and a slow local one must not time out."""


def retrieve_for_fact(
    target: ModelUnderTest, trials: Sequence[Trial], replies: ReplyIndex
) -> Iterator[CallRecord]:
    """Yield records for new `remember` calls, for trials whose call failed, and for retrieved contexts."""
    if any(
        "/store" in id and ":\n- " in context.turn.partition("<memory>")[0]
        for id, context in replies.retrieved_contexts.items()
    ):
        raise InvalidInput(
            Message(
                "This run showed a store's search results, as beliefkit 0.1 did, and new trials would show "
                "its context. Its report can be rebuilt. To measure more, set ",
                Parameter("out"),
                " to a new directory.",
            )
        )
    fact = trials[0].fact
    extractor = _CachingExtractor(target, fact, replies)
    embedder = _CachingEmbedder(cast(Embedder, target.embedder))
    contexts = {}
    for trial in trials:
        try:
            retrieval = retrieve_context(
                Archive.from_trial(trial), trial.question, embedder, extractor.extract_note
            )
            # If its embedder fails, a store falls back to keyword search, which would change the experiment.
            if embedder.error:
                raise embedder.error
            contexts[trial.id] = RetrievedContext(
                turn=retrieval.turn, notes=classify_retrieval(trial, retrieval)
            )
        except ModelUnavailable:
            raise
        except ModelError as error:
            yield build_failure_record(
                target, (fact, trial.id), ModelError(Message("remember failed: ", get_message(error)))
            )
        finally:
            # Save these even if the run is about to stop, because their tokens are already billed.
            while extractor.unsaved_records:
                yield extractor.unsaved_records.pop(0)
    if contexts:
        yield CallRecord(fact=fact, shown=contexts)


class _CachingExtractor:
    """Adapts the model under test for `Store.remember`, and sends each distinct prompt only once."""

    def __init__(self, target: ModelUnderTest, fact: str, replies: ReplyIndex) -> None:
        self._target, self._fact, self._replies = target, fact, replies
        self._cache: dict[str, CallRecord] = {}
        self._error: Exception | None = None
        self.unsaved_records: list[CallRecord] = []
        self.runs_locally = is_local(target.model)

    def extract_note(self, store: Store, note: Note) -> Sequence[Verdict]:
        self._error = None
        arguments: dict[str, Any] = {"text": note.text, "source": note.source}
        if note.source == USER:
            arguments = {"messages": [{"role": "user", "content": note.text}], "user": USER}
        try:
            return store.remember(
                **arguments, observed_at=note.received, model=self, keep=True, timeout=_TIMEOUT_SECONDS
            ).verdicts
        except ModelError as error:
            raise self._error or error from None

    def ask(self, prompt: Prompt) -> Reply:
        try:
            record = self._fetch_record(prompt)
            if record.error is not None:
                raise ModelError(record.error)
        except Exception as error:
            self._error = error
            raise
        return Reply(record.text, record.finish_reason)

    def _fetch_record(self, prompt: Prompt) -> CallRecord:
        # Stored runs identify their calls by a digest of exactly these fields.
        prompt_fields = {
            name: getattr(prompt, name) for name in ("messages", "prefill", "wants_json", "max_tokens")
        }
        name = "remember:" + hashlib.sha256(json.dumps(prompt_fields).encode()).hexdigest()[:16]
        key = self._fact, name
        if cached_record := self._cache.get(name) or self._replies.answered.get(key):
            return cached_record
        try:
            record = build_reply_record(self._target, key, prompt, self._target.model.ask(prompt))
        except ModelUnavailable:
            raise
        except ModelError as error:
            record = build_failure_record(self._target, key, error, prompt)
        record.extracting = prompt.messages[-1]["content"]
        self._cache[name] = record
        self.unsaved_records.append(record)
        return record


class _CachingEmbedder:
    """Embeds each text once, because a fact's trials share most of their texts."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._cache: dict[str, Sequence[float]] = {}
        self.error: ModelUnavailable | None = None

    def embed(self, texts: Sequence[str]) -> list[Sequence[float]]:
        if uncached_texts := [text for text in dict.fromkeys(texts) if text not in self._cache]:
            try:
                self._cache.update(zip(uncached_texts, self._embedder.embed(uncached_texts), strict=True))
            except Exception as error:
                self.error = ModelUnavailable(f"The embedding model failed: {error}")
                raise self.error from error
        return [self._cache[text] for text in texts]
