"""Convert the options of the `schema` operation to an updated key schema."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from beliefkit.api.results import Schema
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.common.scalars import convert_scalar
from beliefkit.memory.core.comparators import TEXT_COMPARATOR, Tolerance
from beliefkit.memory.core.schema import TYPE_FLAGS, to_stored_fields, validate_schema
from beliefkit.memory.core.timestamps import parse_days
from beliefkit.memory.core.validation import check_name

_DEPENDENT_OPTIONS = {"number": "digits", "quantity": "within", "list": "split"}
"""Maps each value type to the option that is cleared when the type is disabled."""
_EXCLUSIVE_OPTIONS = (("number", "quantity"), ("many", "list"))
"""Pairs of options in which enabling one disables the other."""


def validate_schema_options(
    key: str | None, options: Mapping[str, Any], *, suggest: bool, apply: bool
) -> dict[str, Any]:
    """Validate the `options` that are not None, and return them as `Schema` fields."""
    changes = {name: convert_scalar(value) for name, value in options.items() if value is not None}
    if apply and not suggest:
        raise InvalidInput(
            Message(
                Parameter("apply", True),
                " sets the schemas that ",
                Parameter("suggest", True),
                " finds, so it needs ",
                Parameter("suggest", True),
                ".",
            )
        )
    if suggest and changes:
        raise InvalidInput(
            Message(
                Parameter("suggest", True),
                " cannot be combined with schema options. Use it alone, or with a key.",
            )
        )
    if key is None and not suggest:
        raise InvalidInput(Message("Specify a key, or use ", Parameter("suggest", True), "."))
    for name in ("inverse", "dates", "split", "type", "unit", "region"):
        if changes.get(name) == "none":
            changes[name] = None
    if changes.pop("half_life", None) is not None:
        changes["half_life_days"] = _parse_half_life(options["half_life"])
    if "within" in changes:
        changes["within"] = str(Tolerance.from_option(changes["within"]))
    if "ignore" in changes:
        words = {
            word
            for text in _to_string_list("ignore", changes["ignore"])
            for word in re.findall(r"[^\s,]+", text)
        }
        changes["ignore"] = sorted({word.lower() for word in words} - {"none"})
    if "placeholders" in changes:
        texts = _to_string_list("placeholders", changes["placeholders"])
        changes["placeholders"] = None if texts == ["auto"] else [] if texts == ["none"] else texts
    if "same" in changes:
        changes["same"] = _parse_synonyms(changes["same"])
    return changes


def apply_schema_changes(current: Schema, changes: Mapping[str, Any]) -> Schema:
    """Return `current` with `changes` applied and its other fields unchanged."""
    updates = _derive_type_changes(current, changes) | dict(changes)
    for pair in _EXCLUSIVE_OPTIONS:
        for option, alternative in (pair, pair[::-1]):
            if changes.get(option):
                updates.setdefault(alternative, False)
    cleared_options = {
        dependent: None for option, dependent in _DEPENDENT_OPTIONS.items() if updates.get(option) is False
    }
    if pairs := updates.get("same"):
        replaced_tokens = set(map(TEXT_COMPARATOR.to_token, pairs))
        retained_pairs = {
            variant: target
            for variant, target in current.same.items()
            if TEXT_COMPARATOR.to_token(variant) not in replaced_tokens
        }
        updates["same"] = retained_pairs | {variant: target for variant, target in pairs.items() if target}
    return validate_schema(current.key, to_stored_fields(current) | cleared_options | updates)


def _derive_type_changes(current: Schema, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the changes that keep `type` consistent with the options that also select a comparator."""
    disabled_flags = {"exact": False, "number": False, "quantity": False, "dates": None}
    updates: dict[str, Any] = {}
    if "type" in changes:
        updates = {
            flag: value
            for flag, value in disabled_flags.items()
            if flag != TYPE_FLAGS.get(str(changes["type"]))
        }
    elif current.type:
        own_flag = TYPE_FLAGS.get(current.type)
        is_replaced = any(changes.get(flag) for flag in disabled_flags if flag != own_flag)
        if is_replaced or (own_flag in ("number", "quantity") and changes.get(own_flag) is False):
            updates = {"type": None}
    if (updates | dict(changes)).get("type", current.type) != current.type:
        updates |= {"unit": None, "region": None}
    return updates


def _parse_half_life(half_life: str | timedelta) -> float | None:
    if str(half_life).strip().lower() in ("none", "off"):
        return None
    if (days := parse_days(half_life)) is None:
        raise InvalidInput(
            f"The half-life {quote_value(half_life)} is not like 180d, 30min, 12h, 2w, 1y or none."
        )
    return days


def _to_string_list(option: str, value: object) -> list[str]:
    texts: list[Any] = list(value) if isinstance(value, list | tuple | set | frozenset) else [value]
    if not all(isinstance(text, str) for text in texts):
        raise InvalidInput(
            Message(Parameter(option), f" must be a string or a list of strings, not {quote_value(value)}.")
        )
    return texts


def _parse_synonyms(same: object) -> dict[str, str]:
    """Parse the `same` option. An empty right side removes a pair, and an empty result removes all."""
    if isinstance(same, Mapping):
        pairs = list(same.items())
    elif (texts := _to_string_list("same", same)) == ["none"]:
        pairs = []
    elif malformed := [text for text in texts if "=" not in text]:
        raise InvalidInput(
            Message(
                Parameter("same"),
                f" takes two spellings, as in Wien=Vienna, and {quote_value(malformed[0])} has no =.",
            )
        )
    else:
        pairs = [
            (variant, chain[-1]) for chain in (text.split("=") for text in texts) for variant in chain[:-1]
        ]
    return {
        check_name("spelling", variant): check_name("spelling", target) if target else ""
        for variant, target in pairs
    }
