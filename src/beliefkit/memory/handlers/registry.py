"""Map each request type to its handler, and define the state that handlers share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self, TypeVar, get_type_hints

from beliefkit.api.requests.base import Request
from beliefkit.api.results import Token
from beliefkit.memory.db.database import Database
from beliefkit.memory.model_cache import ModelCache
from beliefkit.memory.transactions import TransactionManager
from beliefkit.memory.writes.config import Config

if TYPE_CHECKING:
    from beliefkit.memory.search.searcher import Searcher


@dataclass(frozen=True, slots=True)
class StoreContext:
    """The namespace, models and caller that a request is executed with."""

    transactions: TransactionManager
    models: ModelCache
    token: Token | None = None
    """On a server, the caller's access token. It limits the tokens that the caller can manage."""

    @property
    def database(self) -> Database:
        return self.transactions.database

    def with_namespace(self, name: str) -> Self:
        return replace(self, transactions=replace(self.transactions, name=name))

    def with_token(self, token: Token) -> Self:
        return replace(self, transactions=replace(self.transactions, token_name=token.name), token=token)

    def load_config(self) -> Config:
        """Return the settings stored in the namespace, without defaults."""
        with self.transactions("read", scopes=()) as namespace:
            return namespace.config

    def get_searcher(self) -> "Searcher":
        return self.models.get_searcher(self.load_config)

    def detect_rivals(self, *, max_batches: int | None = 1, use_models: bool = True) -> None:
        """Compare the notes that await a detection level. Call it outside any transaction."""
        self.models.detect_rivals(self.transactions, max_batches, use_models=use_models)


Handler = Callable[[StoreContext, Any], Any]
HandlerT = TypeVar("HandlerT", bound=Handler)
_HANDLERS: dict[type[Request[Any]], Handler] = {}


def register_handler(handler: HandlerT) -> HandlerT:
    """Register `handler` for the type that its `request` parameter is annotated with."""
    _HANDLERS[get_type_hints(handler)["request"]] = handler
    return handler


def get_handler(request_type: type[Request[Any]]) -> Handler:
    """Return the handler of `request_type`. Its module is imported on first use, to keep startup fast."""
    if request_type not in _HANDLERS:
        import_module(f"{__package__}.{request_type.__module__.rpartition('.')[2]}")
    return _HANDLERS[request_type]
