"""Maps the items of a LangGraph store to facts. This mapping is a stored format.

The item `k` of the namespace `("users", "42")` is the key `k` of the entity `langgraph.users.42.`, whose
trailing dot stops the prefix of user 4 from matching user 42. The claim's value is the searchable content:
the whole item, or the fields that `index` selects. The claim's metadata stores everything else.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from beliefkit.api.results import Belief
from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput
from beliefkit.common.scalars import convert_scalar
from beliefkit.memory.core.validation import check_name, check_value

_ROOT_LABEL = "langgraph"
_FORMAT_VERSION = 1
_ESCAPE_PREFIX = "%"
_UNKNOWN_TIME = datetime.fromtimestamp(0, UTC)


def encode_namespace(labels: Sequence[str]) -> str:
    return "".join(f"{_escape_name(label)}." for label in (_ROOT_LABEL, *labels))


def encode_fact_name(labels: Sequence[str], key: str) -> tuple[str, str]:
    return encode_namespace(labels), _escape_name(key)


def decode_namespace(entity: str) -> tuple[str, ...]:
    return tuple(map(_unescape_name, entity.removesuffix(".").split(".")[1:]))


class StoredItem(NamedTuple):
    """A LangGraph item, with the fields that its claim stores."""

    fact: tuple[str, str]
    value: dict[str, Any]
    indexed_value: Any
    created_at: datetime
    batch_index: int
    """The item's index in the batch that created it. It orders items with equal `created_at`."""
    updated_at: datetime
    ttl: float | None
    observed_at: datetime | None = None
    expires_at: datetime | None = None
    score: float | None = None

    @classmethod
    def from_belief(cls, belief: Belief, score: float | None = None) -> "StoredItem":
        """Decode `belief`, with defaults if a ruling or another program wrote it without item metadata."""
        metadata = belief.metadata if belief.metadata.get(_ROOT_LABEL) == _FORMAT_VERSION else {}
        value = json.loads(metadata["item"]) if "item" in metadata else belief.value
        created_at, updated_at = (
            datetime.fromisoformat(metadata[field])
            if field in metadata
            else belief.observed_at or _UNKNOWN_TIME
            for field in ("created_at", "updated_at")
        )
        return cls(
            (belief.entity, belief.key),
            value if isinstance(value, dict) else {"value": value},
            belief.value,
            created_at,
            metadata.get("place", 0),
            updated_at,
            metadata.get("ttl"),
            belief.observed_at,
            belief.valid_until,
            score,
        )

    def has_value(self, stored_value: dict[str, Any]) -> bool:
        """Return whether `stored_value` is this item's value, as it is read back from JSON."""
        return bool(json.loads(json.dumps(self.value, default=convert_scalar)) == stored_value)

    def to_item_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments of LangGraph's `Item`."""
        names = {"namespace": decode_namespace(self.fact[0]), "key": _unescape_name(self.fact[1])}
        return names | {"value": self.value, "created_at": self.created_at, "updated_at": self.updated_at}

    def to_claim(self, source: str, valid_until: datetime | None) -> dict[str, Any]:
        """Return the keyword arguments of `FactStore.write`."""
        metadata = {
            _ROOT_LABEL: _FORMAT_VERSION,
            "created_at": self.created_at.isoformat(),
            "updated_at": self.updated_at.isoformat(),
            "place": self.batch_index,
            "ttl": self.ttl,
        }
        if (indexed_value := _replace_nul_characters(self.indexed_value)) != self.value:
            check_value(_replace_nul_characters(self.value))
            metadata["item"] = json.dumps(self.value, default=convert_scalar)
        return {
            "entity": self.fact[0],
            "key": self.fact[1],
            "value": indexed_value,
            "source": source,
            "metadata": metadata,
            "observed_at": self.observed_at,
            "valid_until": valid_until,
        }


def format_datetimes(value: Any, depth: int = 0) -> Any:
    """Replace each datetime with its ISO text, since the store would reduce midnight to a bare date."""
    if depth > limits.NESTING:
        return value
    if isinstance(value, dict):
        return {name: format_datetimes(element, depth + 1) for name, element in value.items()}
    if isinstance(value, list | tuple):
        return [format_datetimes(element, depth + 1) for element in value]
    return value.isoformat() if type(value) is datetime else value


def _replace_nul_characters(value: Any, depth: int = 0) -> Any:
    """Replace NUL, which claims reject, with a space. The metadata stores the original item, JSON-escaped."""
    if depth > limits.NESTING:
        return value
    if isinstance(value, dict):
        return {
            _replace_nul_characters(name): _replace_nul_characters(element, depth + 1)
            for name, element in value.items()
        }
    if isinstance(value, list | tuple):
        return [_replace_nul_characters(element, depth + 1) for element in value]
    return value.replace("\x00", " ") if isinstance(value, str) else value


def _escape_name(name: str) -> str:
    """Percent-encode `name` if the store would normalize it, so that "k" and "k " stay distinct keys."""
    with suppress(InvalidInput):
        if check_name("key", name) == name and not name.startswith(_ESCAPE_PREFIX):
            return name
    return _ESCAPE_PREFIX + quote(name, safe="", errors="surrogatepass")


def _unescape_name(name: str) -> str:
    return unquote(name[1:], errors="surrogatepass") if name.startswith(_ESCAPE_PREFIX) else name
