"""Compiles the `filter` argument of a LangGraph store search into a predicate."""

import operator
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from beliefkit.common.errors import InvalidInput, quoted
from beliefkit.common.messages import Message, Parameter

Predicate = Callable[[Any], bool]


def _compare_values(compare: Callable[[Any, Any], bool], value: Any, bound: Any) -> bool:
    """Compare numerically if both operands convert to float, else as strings. Other types never match."""
    with suppress(TypeError, ValueError, OverflowError):
        return compare(float(value), float(bound))
    return isinstance(value, str) and isinstance(bound, str) and compare(value, bound)


_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "$eq": operator.eq,
    "$ne": operator.ne,
    "$gt": partial(_compare_values, operator.gt),
    "$gte": partial(_compare_values, operator.ge),
    "$lt": partial(_compare_values, operator.lt),
    "$lte": partial(_compare_values, operator.le),
}


def compile_filter(fields: dict[str, Any]) -> Predicate:
    """Return a predicate that checks a dict against `fields`. A missing field counts as None."""
    predicates = {name: _compile_condition(expected) for name, expected in fields.items()}
    return lambda value: (
        isinstance(value, dict) and all(predicate(value.get(name)) for name, predicate in predicates.items())
    )


def _compile_condition(expected: Any) -> Predicate:
    if isinstance(expected, list | tuple):
        predicates = list(map(_compile_condition, expected))
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(predicates)
            and all(predicate(element) for predicate, element in zip(predicates, value, strict=True))
        )
    if not isinstance(expected, dict):
        return partial(operator.eq, expected)
    if not any(name.startswith("$") for name in expected):
        return compile_filter(expected)
    if unknown_operators := expected.keys() - _OPERATORS.keys():
        raise InvalidInput(
            Message(
                Parameter("filter"),
                f" has the unknown operator {quoted(min(unknown_operators))}. ",
                f"Use one of: {', '.join(_OPERATORS)}.",
            )
        )
    return lambda value: all(_OPERATORS[name](value, bound) for name, bound in expected.items())
