"""The models that a store uses: passed as objects, or named in its settings and loaded on first use."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Generic, TypeVar

from beliefkit.api.results import Verdict
from beliefkit.common.errors import BeliefkitError, ModelError
from beliefkit.common.messages import Message, get_message
from beliefkit.memory.reads.entity_beliefs import has_notes
from beliefkit.memory.repository.namespace import SessionFactory
from beliefkit.memory.repository.verdicts import with_warning
from beliefkit.memory.writes.config import Config
from beliefkit.models.defaults import LOCAL_TEXT_EMBEDDER
from beliefkit.models.embedding_prefixes import embed_queries
from beliefkit.models.protocol import Embedder, Model, PairEncoder

if TYPE_CHECKING:
    from beliefkit.memory.search.searcher import Searcher
    from beliefkit.memory.writes.write import WriteResult

_Loaded = TypeVar("_Loaded")

_DETECTION_RETRY_SECONDS = 60
"""After a model fails to compare notes, reads do not call it for this long."""


class ModelCache:
    """A cache of models, shared by a store's threads and namespaces."""

    def __init__(self, arbiter: Model | None, embedder: Embedder | None, *, use_config: bool) -> None:
        self._arbiter, self._embedder, self._use_config = arbiter, embedder, use_config
        self._models: dict[str, Model] = {}
        self._embedders: dict[str, _LazyEmbedder] = {}
        self._pair_encoder = _LazyPairEncoder(_load_pair_encoder)
        self._searchers: dict[str | None, Searcher] = {}
        self._load_lock = threading.Lock()
        self._detection_retry_at = 0.0

    def apply_arbiter(self, open_namespace: SessionFactory, result: "WriteResult", config: Config) -> Verdict:
        """Return a write's final verdict: the arbiter's, if one is set and the fact is contested."""
        verdict, name = result.verdict, config.get("arbiter") if self._use_config else None
        # A claim that confirms the belief creates no new conflict, and must not cause its replacement.
        is_new_conflict = (
            verdict.contested and verdict.decided_by == "score" and verdict.action != "confirmed"
        )
        if not (result.is_new and is_new_conflict and (self._arbiter is not None or name)):
            return verdict
        from beliefkit.memory.arbiter.arbitration import arbitrate_verdict

        try:
            return arbitrate_verdict(open_namespace, self._arbiter or self.get_model(str(name)), verdict)
        except BeliefkitError as error:
            # The claim is already stored, so do not report the write as failed.
            return with_warning(verdict, Message("The arbiter could not be used. ", get_message(error)))

    def get_model(self, name: str) -> Model:
        from beliefkit.models.load import load_model

        with self._load_lock:
            if name not in self._models:
                self._models[name] = load_model(name)
            return self._models[name]

    def get_searcher(self, read_config: Callable[[], Config]) -> "Searcher":
        """Return the searcher. `read_config` opens a transaction, so it is called only if needed."""
        from beliefkit.memory.search.searcher import Searcher

        config = read_config() if self._use_config and not self._embedder else {}
        name = config.get("embedding-model") or (LOCAL_TEXT_EMBEDDER if config.get("text-models") else None)
        if name not in self._searchers:
            self._searchers.setdefault(
                name, Searcher(self.get_embedder(name) if name else self._embedder, name)
            )
        return self._searchers[name]

    def detect_rivals(
        self, open_namespace: SessionFactory, max_batches: int | None, *, use_models: bool
    ) -> None:
        """Run the detection levels for which there is a model, each for up to `max_batches`."""
        with open_namespace("read", scopes=()) as namespace:
            if not has_notes(namespace):
                return
        from beliefkit.memory.notes import detection

        config = namespace.config if self._use_config else {}
        detectors: list[detection.Detector] = [detection.RuleDetector()]
        if use_models and (max_batches is None or monotonic() >= self._detection_retry_at):
            if config.get("text-models"):
                find_nearest = partial(self.get_searcher(lambda: config).find_nearest, open_namespace)
                embedder = self.get_embedder(LOCAL_TEXT_EMBEDDER)
                detectors.append(detection.EmbeddingDetector(embedder, self._pair_encoder, find_nearest))
            if self._arbiter is not None or config.get("arbiter"):
                detectors.append(detection.ChatDetector(lambda: self._load_arbiter(config)))
        if not detection.run_detectors(open_namespace, detectors, max_batches):
            self._detection_retry_at = monotonic() + _DETECTION_RETRY_SECONDS

    def _load_arbiter(self, config: Config) -> Model:
        try:
            return self._arbiter or self.get_model(str(config["arbiter"]))
        except BeliefkitError as error:
            raise ModelError(get_message(error)) from error

    def get_embedder(self, name: str) -> "_LazyEmbedder":
        return self._embedders.setdefault(name, _LazyEmbedder(partial(_load_embedder, name)))

    def load_text_models(self) -> None:
        """Load the models of `text-models local`, and download them if necessary."""
        self.get_embedder(LOCAL_TEXT_EMBEDDER).load_model()
        self._pair_encoder.load_model()


class _LazyModel(Generic[_Loaded]):
    """Loads a model on first use. A failure raises `ModelError`, so a read continues without the model."""

    def __init__(self, load: Callable[[], _Loaded]) -> None:
        self._load, self._load_lock = load, threading.Lock()
        self._model: _Loaded | None = None

    def load_model(self) -> _Loaded:
        with self._load_lock:
            try:
                self._model = self._model or self._load()
            except BeliefkitError as error:
                raise ModelError(get_message(error)) from error
        return self._model


class _LazyEmbedder(_LazyModel[Embedder]):
    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        return self.load_model().embed(texts)

    def embed_queries(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        return embed_queries(self.load_model(), texts)


class _LazyPairEncoder(_LazyModel[PairEncoder]):
    def encode_pairs(self, pairs: Sequence[tuple[str, str]]) -> Sequence[Sequence[float]]:
        return self.load_model().encode_pairs(pairs)


def _load_embedder(name: str) -> Embedder:
    from beliefkit.models.load import load_embedder

    return load_embedder(name)


def _load_pair_encoder() -> PairEncoder:
    from beliefkit.models.load import load_pair_encoder

    return load_pair_encoder()
