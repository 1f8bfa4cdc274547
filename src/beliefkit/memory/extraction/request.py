"""The validated arguments of `remember`."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Any, NamedTuple

from beliefkit.api.requests.base import TimeInput
from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core import validation
from beliefkit.memory.core.names import REQUEST_PART_SEPARATOR, fold_case
from beliefkit.memory.core.timestamps import to_iso_string
from beliefkit.memory.extraction.conversation import SourceMessage, parse_source_messages

_PART_SUFFIX_BYTES = 10
"""Bytes of a request id that are reserved for each claim's part number."""


class ExtractionRequest(NamedTuple):
    messages: list[SourceMessage]
    source: str
    is_user: bool
    """Whether the source is a user, who owns the facts about themselves and may erase them."""
    about: str | None
    confidence: float
    observed_at: int | None
    today: date
    """The date in the speaker's time zone, if `observed_at` specified one."""
    agent: str | None
    metadata: dict[str, Any]
    id: str | None
    keep: bool

    @property
    def texts(self) -> list[str]:
        return [message.text for message in self.messages]

    @classmethod
    def from_arguments(
        cls,
        now: int,
        *,
        text: object,
        messages: object,
        source: object,
        user: object,
        entity: object,
        confidence: object,
        observed_at: TimeInput | None,
        agent: object,
        metadata: Mapping[str, Any] | None,
        request_id: object,
        keep: bool,
    ) -> "ExtractionRequest":
        if (text is None) == (messages is None):
            raise InvalidInput("Pass a text or messages to remember, not both.")
        names = {"source": source} if user is None else {"user": user, "source": source or user}
        speaker, *other_names = (validation.check_name(field, name) for field, name in names.items())
        if other_names and fold_case(other_names[0]) != fold_case(speaker):
            raise InvalidInput(
                Message(
                    "Specify ",
                    Parameter("user"),
                    " or ",
                    Parameter("source"),
                    ", not both: a user is the source of their own messages.",
                )
            )
        validation.check_metadata(metadata)
        validated_id = validation.check_optional_name("request_id", request_id)
        if validated_id and (
            REQUEST_PART_SEPARATOR in validated_id
            or len(validated_id.encode()) > limits.NAME_BYTES - _PART_SUFFIX_BYTES
        ):
            raise InvalidInput(
                f"The request_id must not contain {REQUEST_PART_SEPARATOR}, and must be at most "
                f"{limits.NAME_BYTES - _PART_SUFFIX_BYTES} bytes."
            )
        observed_micros = validation.check_time("observed_at", observed_at, now)
        return cls(
            parse_source_messages(messages if text is None else text, speaker),
            speaker,
            user is not None,
            validation.check_optional_name("entity", entity),
            validation.check_confidence(confidence),
            observed_micros,
            _get_local_date(observed_at, now if observed_micros is None else observed_micros),
            validation.check_optional_name("agent", agent),
            dict(metadata or {}),
            validated_id,
            bool(keep),
        )


def _get_local_date(observed_at: TimeInput | None, fallback_time: int) -> date:
    with suppress(ValueError):
        return datetime.fromisoformat(str(observed_at)).date()
    return date.fromisoformat(to_iso_string(fallback_time).partition("T")[0])
