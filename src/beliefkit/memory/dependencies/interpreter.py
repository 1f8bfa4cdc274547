"""Evaluate an expression on one entity's beliefs, comparing values as the store does.

JMESPath's own comparisons are by JSON type, under which "9" is greater than "10" and dates are text.
"""

import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from jmespath.exceptions import JMESPathError
from jmespath.visitor import TreeInterpreter

from beliefkit.common.errors import InvalidInput
from beliefkit.common.number_parser import Amount, parse_amount
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.core.comparators import TEXT_COMPARATOR, Comparator, DateComparator, ExactComparator
from beliefkit.memory.core.comparators.text import fold_scalar
from beliefkit.memory.core.timestamps import to_micros
from beliefkit.memory.dependencies.expressions import Expression, Node, is_now

_OPERATORS = {
    name: getattr(operator, name.replace("te", "e")) for name in ("eq", "ne", "lt", "lte", "gt", "gte")
}
_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "contains": operator.contains,
    "starts_with": str.startswith,
    "ends_with": str.endswith,
}


class Interpreter(TreeInterpreter):  # type: ignore[misc]
    """Evaluates expressions on `values`, which maps keys to believed values, at the time `now`."""

    def __init__(self, values: Mapping[str, Any], comparators: Mapping[str, Comparator], now: int) -> None:
        super().__init__()
        self._values, self._comparators, self._now = values, comparators, now
        self.change_times: set[int] = set()
        """The later times at which a comparison with `now()` may have another result."""

    def evaluate_expression(self, expression: Expression) -> Any:
        return self.visit(expression.tree, self._values)

    def test_condition(self, expression: Expression) -> bool:
        return bool(self._is_true(self.evaluate_expression(expression)))

    def visit_comparator(self, node: Node, value: Any) -> bool:
        """Compare two operands. A list matches if any member does, and a missing value matches only null."""
        children, name = node["children"], str(node["value"])
        comparator = self._find_comparator(children, value)
        if any(map(is_now, children)):
            return self._compare_with_now(name, children, value, comparator)
        left, right = (self.visit(child, value) for child in children)
        if any(child["type"] == "literal" and child["value"] is None for child in children):
            return name in ("eq", "ne") and (left is right) == (name == "eq")
        if left is None or right is None:
            return False
        if name in ("eq", "ne"):
            return _has_common_member(left, right, comparator) == (name == "eq")
        lefts, rights = (
            [_parse_ordinals(member, comparator) for member in _list_members(side)] for side in (left, right)
        )
        return any(
            _is_ordered(name, _select_kind(lefts, kind), _select_kind(rights, kind)) for kind in _KINDS
        )

    def visit_function_expression(self, node: Node, value: Any) -> Any:
        """Call a function. An argument of the wrong type gives null, since any source may write any value."""
        if node["value"] not in _TEXT_TESTS:
            with suppress(JMESPathError, ArithmeticError, TypeError, ValueError):
                return super().visit_function_expression(node, value)
            return None
        subject, part = (self.visit(child, value) for child in node["children"])
        if node["value"] == "contains" and isinstance(subject, list):
            return _has_common_member(subject, part, self._find_comparator(node["children"], value))
        return isinstance(part, str) and any(
            isinstance(member, str) and _TEXT_TESTS[node["value"]](fold_scalar(member), fold_scalar(part))
            for member in _list_members(subject)
        )

    def _find_comparator(self, operands: list[Node], value: Any) -> Comparator:
        """Return the comparator of the first operand that is a whole key and has a schema."""
        keys = [node["value"] for node in operands if node["type"] == "field" and value is self._values]
        comparators = (self._comparators.get(key, TEXT_COMPARATOR) for key in keys)
        return next((other for other in comparators if other is not TEXT_COMPARATOR), TEXT_COMPARATOR)

    def _compare_with_now(self, name: str, children: list[Node], value: Any, comparator: Comparator) -> bool:
        is_now_first = is_now(children[0])
        operand = children[is_now_first]
        members = [] if is_now(operand) else _list_members(self.visit(operand, value))
        times = [to_micros(time) for member in members if (time := _parse_date(member, comparator))]
        self.change_times.update(time + (time == self._now) for time in times if time >= self._now)
        pairs = [(self._now, time) if is_now_first else (time, self._now) for time in times]
        return any(_OPERATORS[name](*pair) for pair in pairs)


_Ordinals = tuple[Amount | None, datetime | None]
_KINDS = range(2)


def _list_members(value: Any) -> list[Any]:
    return [member for member in (value if isinstance(value, list) else [value]) if member is not None]


def _has_common_member(left: Any, right: Any, comparator: Comparator) -> bool:
    return not _collect_identities(left, comparator).isdisjoint(_collect_identities(right, comparator))


def _collect_identities(value: Any, comparator: Comparator) -> set[object]:
    """Return the token, the amount and the date of each member. Equal members share one of them."""
    members = _list_members(value)
    identities: set[object] = set(map(comparator.to_token, members))
    if not isinstance(comparator, ExactComparator):
        for member in members:
            amount, time = _parse_ordinals(member, comparator)
            identities.add(amount or time)
    return identities - {None}


def _parse_ordinals(value: Any, comparator: Comparator) -> _Ordinals:
    """Return `value` as an amount and as a date. A year is both."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None, None
    time = _parse_date(value, comparator)
    return None if time and isinstance(comparator, DateComparator) else parse_amount(fold_scalar(value)), time


def _parse_date(value: Any, comparator: Comparator) -> datetime | None:
    if isinstance(value, str | int | float):
        with suppress(InvalidInput):
            is_date_key = isinstance(comparator, DateComparator)
            return parse_time(comparator.to_token(value).removeprefix("'") if is_date_key else str(value))
    return None


def _select_kind(ordinals: list[_Ordinals], kind: int) -> dict[str | None, list[Any]]:
    """Group the amounts (`kind` 0) by unit, or return the dates (`kind` 1) as one group."""
    groups: dict[str | None, list[Any]] = {}
    for amount, time in ordinals:
        if kind == 0 and amount:
            groups.setdefault(amount.unit, []).append(amount.number)
        elif kind == 1 and time:
            groups.setdefault(None, []).append(time)
    return groups


def _is_ordered(name: str, lefts: dict[str | None, list[Any]], rights: dict[str | None, list[Any]]) -> bool:
    """Return whether any pair satisfies the operator `name`. Amounts in different units are unordered."""
    select_left, select_right = (min, max) if name.startswith("l") else (max, min)
    return any(
        _OPERATORS[name](select_left(left), select_right(right))
        for left_unit, left in lefts.items()
        for right_unit, right in rights.items()
        if left_unit == right_unit or None in (left_unit, right_unit)
    )
