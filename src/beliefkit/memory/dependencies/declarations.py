"""Declare, list and remove constraints."""

from collections.abc import Sequence

from beliefkit.api.results import Constraint, Schema
from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, NotFound, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.enums import KEY
from beliefkit.memory.core.rules import Rule, parse_rules
from beliefkit.memory.core.validation import check_name
from beliefkit.memory.repository import cascades
from beliefkit.memory.repository.diagnostics import describe_unknown_key
from beliefkit.memory.repository.namespace import NamespaceSession


def check_constraint(name: object, forbid: object, path: object) -> Rule:
    """Validate the arguments of `constraint`, and return them as a rule."""
    from beliefkit.memory.dependencies.expressions import check_expression

    rule_name = check_name("constraint's name", name)
    condition_texts, step_texts = _to_list("forbid", forbid), _to_list("path", path)
    if len(condition_texts) not in ((2,) if step_texts else (1, 2)):
        raise InvalidInput(
            Message(
                Parameter("forbid"),
                f" takes two conditions that may not hold together, not {len(condition_texts)}. Without ",
                Parameter("path"),
                ", it may also take one.",
            )
        )
    if len(step_texts) > limits.LINK_DEPTH:
        raise InvalidInput(f"The path has over {limits.LINK_DEPTH} steps. Shorten it.")
    conditions = [check_expression("condition", text) for text in condition_texts]
    steps = [check_expression("path step", text) for text in step_texts]
    if step := next((step for step in steps if len(step.keys) > 1), None):
        raise InvalidInput(f"The path step {quote_value(step.text)} reads several keys. Use one key a step.")
    keys = sorted({key for expression in (*conditions, *steps) for key in expression.keys})
    return Rule(
        "forbid", rule_name, tuple(keys), tuple(c.text for c in conditions), tuple(s.text for s in steps)
    )


def _to_list(parameter: str, texts: object) -> Sequence[object]:
    if isinstance(texts, str):
        return [texts]
    if not isinstance(texts, list | tuple):
        raise InvalidInput(
            Message(Parameter(parameter), f" must be a list of strings, not {quote_value(texts)}.")
        )
    return texts


def list_constraints(namespace: NamespaceSession, name: str | None = None) -> list[Constraint]:
    """Return the constraints that were declared by name, or only the one named `name`."""
    constraints = [
        Constraint(name=rule.name, forbid=list(rule.forbid), path=list(rule.path))
        for rule in parse_rules(namespace.dependencies)
        if rule.kind == "forbid" and name in (None, rule.name)
    ]
    if name is not None and not constraints:
        raise NotFound(f"There is no constraint {quote_value(name)}. Omit the name to list them all.")
    return constraints


def save_constraint(namespace: NamespaceSession, rule: Rule) -> None:
    """Add `rule`, or replace the constraint of its name. The caller must hold the namespace lock."""
    _replace_rules(namespace, {rule.id}, [rule])


def remove_constraint(namespace: NamespaceSession, name: str) -> None:
    list_constraints(namespace, name)
    _replace_rules(namespace, {Rule("forbid", name, ()).id}, [])


def remove_all_constraints(namespace: NamespaceSession) -> None:
    _replace_rules(namespace, {rule.id for rule in parse_rules(namespace.dependencies)}, [])


def describe_unknown_keys(namespace: NamespaceSession, rule: Rule) -> str:
    """Return a warning about the keys of `rule` that no fact has, unless the namespace is empty."""
    keys = rule.keys if namespace.has_more_facts_than(0) else ()
    return " ".join(filter(None, (describe_unknown_key(namespace, key) for key in keys)))


def save_schema_rules(namespace: NamespaceSession, schema: Schema) -> None:
    """Update the constraints that a changed `schema` declares, and queue the facts that it may affect."""
    key = schema.key
    declared = {
        Rule("unique", key, (key,)): schema.unique,
        Rule("inverse", key, (key, schema.inverse or key)): schema.inverse,
        Rule("acyclic", key, (key,)): schema.acyclic,
    }
    _replace_rules(namespace, {rule.id for rule in declared}, [rule for rule in declared if declared[rule]])
    if namespace.dependencies is not None:
        # The schema also determines which values are equal.
        cascades.enqueue_key_facts(namespace, {key} & cascades.collect_watched_keys(namespace))
        cascades.enqueue_conclusions(namespace)


def _replace_rules(namespace: NamespaceSession, rule_ids: set[str], new_rules: Sequence[Rule]) -> None:
    old_rules = set(parse_rules(namespace.dependencies))
    rules = {*(rule for rule in old_rules if rule.id not in rule_ids), *new_rules}
    if len(rules) > limits.CONSTRAINTS:
        raise InvalidInput(
            f"A namespace can have at most {limits.CONSTRAINTS} constraints. Remove one first."
        )
    if changed_rules := rules ^ old_rules:
        cascades.save_rules(namespace, rules)
        keys = {namespace.resolve_name(KEY, key) for rule in changed_rules for key in rule.keys}
        cascades.enqueue_key_facts(namespace, keys)
