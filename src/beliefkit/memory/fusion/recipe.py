"""The recipe: every setting of a `combine` run, as a TOML file can state it."""

import builtins
import os
import tomllib
from collections.abc import Sequence
from datetime import date, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from beliefkit.api.results import ColumnType, Schema
from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.messages import Message, get_message, render_message
from beliefkit.memory.core.schema import validate_schema

RECIPE_VERSION = 1


def _convert_to_texts(value: Any) -> Any:
    """Accept one item for a list, and an integer for text, such as a column's position or -999."""
    items = value if isinstance(value, list) else [value]
    return [str(item) if type(item) is int else item for item in items]


_Texts = Annotated[list[str], BeforeValidator(_convert_to_texts)]
SourceFormat = Literal["decimal-comma", "dmy", "mdy"]


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class SourceSettings(_Settings):
    """How one table is read."""

    name: str
    file: str | None = None
    on: _Texts = []
    """The headings of the key, all of which the table must have."""
    sheet: str | None = None
    encoding: str | None = None
    locale: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    header_rows: int = Field(default=1, ge=0, le=2)
    quotes: bool = True
    updated_at: str | None = None
    """The heading of the column that dates each row. None detects it, and an empty string means none."""
    observed_at: str | date | datetime | None = None
    """The date of the rows that have none."""
    columns: dict[str, str] = {}
    """The column of the finished table that each heading feeds. An empty name drops the heading."""
    formats: dict[str, SourceFormat] = {}
    """By heading."""

    @property
    def is_new(self) -> bool:
        return not self.columns


class RuleSettings(_Settings):
    rule: Literal["evidence", "newest"] = "evidence"
    prefer: _Texts = []


class GroupSettings(RuleSettings):
    columns: _Texts = Field(min_length=2)


class ColumnSettings(RuleSettings):
    """The fields from `type` on are those of `Schema`."""

    placeholders: _Texts = []
    detect_placeholders: bool = True
    abbreviated: bool | None = None
    """Whether a shortened value supports the full one. None detects it, unless `type` is set."""
    type: ColumnType | None = None
    unit: str | None = None
    within: str | float | None = None
    digits: int | None = None
    region: str | None = None
    dates: Literal["dmy", "mdy"] | None = None
    exact: bool = False
    ignore: _Texts = []
    same: dict[str, str] = {}
    list: bool = False
    split: str | None = None
    half_life_days: float | None = None

    def build_schema(self, key: str) -> Schema:
        fields = self.model_dump(include=set(SCHEMA_FIELDS), exclude_defaults=True)
        if self.within is not None:
            fields["within"] = str(self.within)
        return validate_schema(key, fields | ({} if self.detect_placeholders else {"placeholders": []}))


SCHEMA_FIELDS = [name for name in ColumnSettings.model_fields if name in Schema.model_fields][1:]


class Recipe(_Settings):
    version: Literal[1] = 1
    on: _Texts = []
    """The key columns of a table whose source has no `on`."""
    match: bool = False
    match_columns: bool | None = None
    """Whether to match columns. None follows `match`, and False matches them only for a new source."""
    own_ids: _Texts = []
    """Columns in which each source has its own ids. Further ones are detected."""
    only: bool = False
    missing: _Texts = []
    prefer: _Texts = []
    rulings: str | None = None
    checked_pairs: str | None = None
    sources: builtins.list[SourceSettings] = []
    columns: dict[str, ColumnSettings] = {}
    groups: dict[str, GroupSettings] | None = None
    """None detects the addresses."""

    def has_unknown_columns(self) -> bool:
        """Return whether the columns need matching."""
        if self.match_columns is False:
            return self.match and any(source.is_new for source in self.sources)
        return self.match or bool(self.match_columns)


PATH_FIELDS = ("rulings", "checked_pairs")
"""The fields of `Recipe` that name a file. In a recipe file, a path is relative to its directory."""
_SETTINGS_BY_SECTION: dict[object, type[_Settings]] = {
    "sources": SourceSettings,
    "columns": ColumnSettings,
    "groups": GroupSettings,
}


def build_recipe_error(location: Sequence[str | int], problem: str) -> InvalidInput:
    """Return an error about the key at `location`, which is written as in TOML."""
    import tomlkit

    parts = (
        f"[{part}]" if isinstance(part, int) else f".{tomlkit.key(part).as_string()}" for part in location
    )
    return InvalidInput(Message(f"The recipe's key {''.join(parts)[1:]} ", problem))


def load_recipe(path: str | os.PathLike[str]) -> Recipe:
    """Read a recipe, and resolve its paths.

    Raises:
        InvalidInput: If the file is not a valid recipe. The message names the key.
    """
    if not isinstance(path, str | os.PathLike):
        raise InvalidInput(f"A recipe is the path of a TOML file, not {quote_value(path)}.")
    try:
        recipe = Recipe.model_validate(tomllib.loads(Path(path).read_text("utf_8_sig")))
    except OSError as error:
        raise InvalidInput(f"Cannot read the recipe {path}: {error.strerror}.") from error
    except ValidationError as error:
        raise _describe_validation_error(error) from error
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"The recipe {path} is not TOML in UTF-8: {error}.") from error
    directory = Path(path).parent
    for name in PATH_FIELDS:
        if relative_path := getattr(recipe, name):
            setattr(recipe, name, os.fspath(directory / relative_path))
    for source in recipe.sources:
        source.file = source.file and os.fspath(directory / source.file)
    _check_columns(recipe)
    return recipe


def _describe_validation_error(error: ValidationError) -> InvalidInput:
    problem = error.errors()[0]
    location = problem["loc"]
    if problem["type"] == "missing":
        return build_recipe_error(location, "is missing.")
    if problem["type"] == "extra_forbidden":
        keys = list((_SETTINGS_BY_SECTION[location[0]] if len(location) > 1 else Recipe).model_fields)
        similar_keys = get_close_matches(str(location[-1]), keys, 1)
        hint = f"Did you mean {similar_keys[0]}?" if similar_keys else f"The keys are {', '.join(keys)}."
        return build_recipe_error(location, f"is unknown. {hint}")
    if location == ("version",):
        return build_recipe_error(
            location, f"must be {RECIPE_VERSION}. A later beliefkit may have written it."
        )
    hint = " To prefer a source, set prefer = [SOURCE]." * (location[-1] == "rule")
    # Below a key of a section, the location of an error has the name of a member of a union.
    location = location[:3] if location[2:3] in (("within",), ("observed_at",)) else location
    return build_recipe_error(location, f"cannot be {quote_value(problem['input'])}. {problem['msg']}.{hint}")


def _check_columns(recipe: Recipe) -> None:
    for key, column in recipe.columns.items():
        try:
            column.build_schema(key)
        except InvalidInput as error:
            problem = render_message(get_message(error), lambda parameter: parameter.name)
            problem = problem.replace("quantity's", "measurement's").replace("quantity", "type measurement")
            raise build_recipe_error(("columns", key), f"is invalid. {problem}") from error
    group_by_column: dict[str, str] = {}
    for name, group in (recipe.groups or {}).items():
        for key in group.columns:
            if key in group_by_column:
                problem = f"repeats {quote_value(key)} from the group {quote_value(group_by_column[key])}."
                raise build_recipe_error(("groups", name, "columns"), problem)
            group_by_column[key] = name
            if (settings := recipe.columns.get(key)) and (settings.prefer or settings.rule != "evidence"):
                raise build_recipe_error(
                    ("columns", key, "prefer" if settings.prefer else "rule"),
                    f"has no effect in the group {quote_value(name)}. Set it on the group.",
                )


def check_names(location: Sequence[str | int], noun: str, names: Sequence[str], known: Sequence[str]) -> None:
    """Raise an error about the recipe's key at `location` if one of `names` is not `known`."""
    if unknown := [name for name in names if name not in known]:
        raise build_recipe_error(
            location, f"names {quote_names(unknown)}, but the {noun} are {quote_names(known)}."
        )
