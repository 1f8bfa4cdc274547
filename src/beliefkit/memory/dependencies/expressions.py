"""Parse the JMESPath expressions of a constraint, and restrict them to a subset that runs in linear time.

An expression is evaluated on an object that maps one entity's keys to their believed values.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from jmespath.exceptions import JMESPathError
from jmespath.parser import Parser

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.memory.core.validation import check_name, check_text

Node = dict[str, Any]

_ARGUMENT_COUNTS = {
    **dict.fromkeys(("contains", "starts_with", "ends_with"), 2),
    **dict.fromkeys(("abs", "avg", "keys", "length", "max", "min", "sum", "to_number", "type", "values"), 1),
    "now": 0,
}
_CHAINED_TYPES = {
    *("subexpression", "index_expression", "pipe", "flatten"),
    *("projection", "value_projection", "filter_projection"),
}
"""Nodes whose later children are evaluated on the result of the first."""
_OPERATOR_TYPES = {"comparator", "and_expression", "or_expression", "not_expression", "function_expression"}
_SYNTAX_HINT = (
    "Write JMESPath, such as status == 'closed' && count > '0'. Put every constant in single quotes, and a "
    "key that has spaces or punctuation in double quotes."
)


class Expression(NamedTuple):
    text: str
    tree: Node
    keys: tuple[str, ...]
    """The keys that the expression reads, sorted."""


def check_expression(field: str, text: object) -> Expression:
    """Parse a user's expression. `field` is "condition" or "path step"."""
    source = check_text(field, text).strip()
    if len(source) > limits.CONDITION_LENGTH:
        raise InvalidInput(f"A {field} is over {limits.CONDITION_LENGTH} characters. Split the constraint.")
    try:
        expression = parse_expression(source)
    except InvalidInput as error:
        error.add_prefix(f"The {field} {quote_value(source)} is invalid. ")
        raise
    return expression


@lru_cache(maxsize=1024)
def parse_expression(text: str) -> Expression:
    try:
        tree = Parser().parse(text).parsed
    except (JMESPathError, RecursionError) as error:
        position = getattr(error, "lex_position", getattr(error, "lexer_position", None))
        location = "" if position is None else f" at position {position}"
        raise InvalidInput(f"It cannot be parsed{location}. {_SYNTAX_HINT}") from error
    keys = tuple(sorted(set(_iter_keys(tree, is_root=True, depth=0))))
    if not keys:
        raise InvalidInput(f"It reads no key. {_SYNTAX_HINT}")
    if invalid_keys := [key for key in keys if check_name("key", key) != key]:
        raise InvalidInput(f"The key {quote_value(invalid_keys[0])} has outer spaces, or is not in NFC.")
    return Expression(text, tree, keys)


def is_now(node: Node) -> bool:
    return bool(node["type"] == "function_expression" and node["value"] == "now")


def _iter_keys(node: Node, *, is_root: bool, depth: int) -> Iterator[str]:
    """Validate `node`, and yield the keys that it reads. `is_root` means that its input is the entity."""
    node_type, children = node["type"], node["children"]
    if depth > limits.NESTING:
        raise InvalidInput(f"It is nested more than {limits.NESTING} levels deep.")
    if node_type == "field":
        yield from [node["value"]] if is_root else []
    elif node_type in _CHAINED_TYPES:
        for index, child in enumerate(children):
            yield from _iter_keys(child, is_root=is_root and index == 0, depth=depth + 1)
    elif node_type in _OPERATOR_TYPES:
        for child in _list_variable_operands(node):
            yield from _iter_keys(child, is_root=is_root, depth=depth + 1)
    elif node_type in ("current", "identity", "index", "slice"):
        if is_root:
            raise InvalidInput("It must name each key that it reads, so it cannot start with @, * or [.")
        if node_type == "slice" and children[2] == 0:
            raise InvalidInput("The step of a slice cannot be 0.")
    elif node_type != "literal" or isinstance(node["value"], list | dict):
        raise InvalidInput(
            "It builds a list or an object. Only a constant one is allowed, in a comparison or in contains."
        )


def _list_variable_operands(node: Node) -> list[Node]:
    """Validate an operator or a function call, and return its operands that are not constants."""
    children: list[Node] = node["children"]
    if node["type"] == "comparator":
        return [child for child in children if not (_is_constant(child) or is_now(child))]
    if node["type"] != "function_expression":
        return children
    name = node["value"]
    if name not in _ARGUMENT_COUNTS:
        raise InvalidInput(
            f"There is no function {quote_value(name)}. Use one of: {', '.join(sorted(_ARGUMENT_COUNTS))}."
        )
    if name == "now":
        raise InvalidInput("now() takes no argument, and must be one side of a comparison.")
    if len(children) != _ARGUMENT_COUNTS[name]:
        raise InvalidInput(f"The argument count of {name} is {_ARGUMENT_COUNTS[name]}, not {len(children)}.")
    return [child for child in children if not (name == "contains" and _is_constant(child))]


def _is_constant(node: Node) -> bool:
    if node["type"] == "multi_select_list":
        return all(child["type"] == "literal" for child in node["children"])
    return bool(node["type"] == "literal")
