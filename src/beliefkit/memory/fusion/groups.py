"""Detect the columns that form an address, and resolve the rule of each column and group."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

from beliefkit.memory.fusion.evaluation import Rules
from beliefkit.memory.fusion.recipe import GroupSettings, Recipe, RuleSettings, build_recipe_error
from beliefkit.memory.fusion.rules import Rule
from beliefkit.tables import normalize_heading

_ADDRESS_PART = re.compile(
    r"(?P<prefix>(?:\w+?_)??)(?:address_)??"
    r"(?:(?P<street>street(?:_address|_name|_?\d)?|addr(?:ess)?(?:_?line)?(?:_?\d)?|line_?\d|strasse)"
    r"|(?P<area>city|town|locality|zip(?:_?code)?|post(?:al)?_?code|plz|ort)"
    r"|(?:house|street)_(?:number|no)|state|province|county|country(?:_code)?)"
)


def detect_address_groups(keys: Collection[str]) -> dict[str, GroupSettings]:
    """Group a street with the city, postcode and other parts that have the same prefix, such as billing."""
    matches = defaultdict(list)
    for key in keys:
        if len(key) <= 60 and (match := _ADDRESS_PART.fullmatch(normalize_heading(key))):
            matches[match["prefix"]].append((key, match))
    return {
        f"{prefix}address": GroupSettings(columns=[key for key, _ in parts])
        for prefix, parts in matches.items()
        if all(any(match[role] for _, match in parts) for role in ("street", "area"))
    }


def resolve_groups(recipe: Recipe, keys: Collection[str]) -> Mapping[str, GroupSettings]:
    """Return the recipe's groups, or else the addresses among the columns that have no rule of their own."""
    if recipe.groups is not None:
        return recipe.groups
    ruled_keys = {key for key, column in recipe.columns.items() if column.prefer or column.rule != "evidence"}
    return detect_address_groups([key for key in keys if key not in ruled_keys])


def build_rules(recipe: Recipe, groups: Mapping[str, GroupSettings], has_dates: bool) -> Rules:
    def build_rule(section: str, name: str, settings: RuleSettings) -> Rule:
        if settings.rule == "evidence":
            return Rule("evidence", tuple(settings.prefer or recipe.prefer))
        if not has_dates:
            raise build_recipe_error(
                (section, name, "rule"),
                "is 'newest', but no row has a date. Set updated_at or observed_at on a source.",
            )
        return Rule("newest", tuple(settings.prefer))

    by_column = {key: build_rule("columns", key, column) for key, column in recipe.columns.items()}
    for name, group in groups.items():
        by_column |= dict.fromkeys(group.columns, build_rule("groups", name, group))
    abbreviated = {
        key: bool(column.abbreviated)
        for key, column in recipe.columns.items()
        if column.type or column.abbreviated is not None
    }
    default = Rule("evidence", tuple(recipe.prefer))
    return Rules(default, by_column, [group.columns for group in groups.values()], abbreviated)
