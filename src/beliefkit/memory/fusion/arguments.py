"""Merge the arguments of `combine` into its recipe, so that the later stages read only the recipe."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.validation import check_name
from beliefkit.memory.fusion.messages import StageMessages
from beliefkit.memory.fusion.recipe import Recipe, SourceSettings, build_recipe_error, check_names
from beliefkit.tables import TableInput
from beliefkit.tables.frames import is_frame


class SourceTable(NamedTuple):
    source: str
    data: TableInput
    is_named: bool = True
    """Whether the caller chose `source`."""


def assign_source_names(tables: object) -> list[SourceTable]:
    """Pair each table with a source name. A file defaults to its stem, or its path if not unique."""
    if isinstance(tables, str | os.PathLike) or is_frame(tables):
        tables = [tables]
    if not isinstance(tables, Iterable):
        raise InvalidInput('Pass the tables as a list, or by source, as in {"register": a, "vendor": b}.')
    items: list[Any] = list(tables.items() if isinstance(tables, Mapping) else tables)
    if not isinstance(tables, Mapping) and items and all(isinstance(item, Mapping) for item in items):
        items = [items]
    stems = Counter(fold_case(_get_stem(item)) for item in items if isinstance(item, str | os.PathLike))
    source_tables, spellings = [], dict[str, str]()
    for number, item in enumerate(items, 1):
        is_named = isinstance(item, tuple) and len(item) == 2 and not isinstance(item[0], Mapping)
        if isinstance(item, str | os.PathLike):
            stem = _get_stem(item)
            item = (stem if stems[fold_case(stem)] == 1 else os.fspath(item), item)
        elif not is_named:
            item = (f"table {number}", item)
        source = check_name("source", item[0])
        source_tables.append(SourceTable(spellings.setdefault(fold_case(source), source), item[1], is_named))
    return source_tables


def _get_stem(path: str | os.PathLike[str]) -> str:
    return Path(os.fspath(path).removesuffix(".gz")).stem


def bind_sources(tables: object, recipe: Recipe, messages: StageMessages) -> list[TableInput]:
    """Return the tables, and leave `recipe.sources` with one entry for each of them, in the same order.

    Without `tables`, they are the recipe's files. Otherwise a table takes the settings of the source of its
    name. An unnamed table may also take those of the source whose name it contains, or of the next one.
    """
    if not (inputs := assign_source_names(() if tables is None else tables)):
        if not recipe.sources:
            raise InvalidInput(Message("Pass at least one table to combine, or a ", Parameter("recipe"), "."))
        for index, source in enumerate(recipe.sources):
            if not source.file:
                raise build_recipe_error(("sources", index, "file"), "is missing, so pass the tables.")
        _check_preferred_sources(recipe, [source.name for source in recipe.sources])
        return [source.file for source in recipe.sources]
    free, bound = dict(enumerate(recipe.sources)), dict[int, int]()
    for is_exact in (True, False):
        for index, table in enumerate(inputs):
            name = fold_case(table.source)
            matches = [
                position
                for position, source in free.items()
                if (fold_case(source.name) == name if is_exact else fold_case(source.name) in name)
            ]
            if index not in bound and matches and (is_exact or (len(matches) == 1 and not table.is_named)):
                bound[index] = matches[0]
                del free[matches[0]]
    unbound = [index for index, table in enumerate(inputs) if index not in bound and not table.is_named]
    if len(unbound) == len(free):
        bound |= zip(unbound, free, strict=True)
        free = {}
    if free:
        absent = quote_names([source.name for source in free.values()])
        messages.warnings.append(f"No table was given for these sources of the recipe: {absent}.")
    # The recipe's order decides ties.
    order = sorted(range(len(inputs)), key=lambda index: bound.get(index, len(recipe.sources)))
    sources = []
    for index in order:
        name, data, _ = inputs[index]
        source = recipe.sources[bound[index]] if index in bound else SourceSettings(name=name)
        if source.name != name:
            messages.assumptions.append(f"{name} was read as the recipe's source {quote_value(source.name)}.")
        file = os.fspath(data) if isinstance(data, str | os.PathLike) else None
        sources.append(source.model_copy(update={"file": file}))
    _check_preferred_sources(recipe, [source.name for source in (*sources, *free.values())])
    recipe.sources = sources
    return [inputs[index].data for index in order]


def _check_preferred_sources(recipe: Recipe, names: Sequence[str]) -> None:
    check_names(["prefer"], "sources", recipe.prefer, names)
    for section, entries in (("columns", recipe.columns), ("groups", recipe.groups or {})):
        for name, settings in entries.items():
            check_names((section, name, "prefer"), "sources", settings.prefer, names)


def to_string_list(value: Any) -> list[str]:
    return [str(value)] if isinstance(value, str | int) else [str(item) for item in value or ()]


def check_source_names(recipe: Recipe, names: Iterable[str]) -> None:
    sources = list(dict.fromkeys(source.name for source in recipe.sources))
    if unknown := [name for name in names if name not in sources]:
        raise InvalidInput(
            f"No source is called {quote_value(unknown[0])}. The sources are {quote_names(sources)}."
        )


def apply_key_columns(recipe: Recipe, on: Any) -> None:
    if on:
        by_source = (
            {name: to_string_list(item) for name, item in on.items()} if isinstance(on, Mapping) else {}
        )
        check_source_names(recipe, by_source)
        headings = [heading for items in by_source.values() for heading in items] or to_string_list(on)
        recipe.on = list(dict.fromkeys(headings))
        for source in recipe.sources:
            source.on = by_source.get(source.name, [])


def apply_flags(recipe: Recipe, *, match: bool, only: bool, missing: Any, prefer: Any) -> None:
    recipe.match, recipe.only = bool(recipe.match or match), bool(recipe.only or only)
    recipe.missing = list(dict.fromkeys([*recipe.missing, *to_string_list(missing)]))
    check_source_names(recipe, to_string_list(prefer))
    recipe.prefer = to_string_list(prefer) or recipe.prefer


def apply_reading_options(recipe: Recipe, options: Mapping[str, Any]) -> None:
    """Set fields of the sources. An option is a value or a mapping by source, where None is the default."""
    for name, option in options.items():
        by_source = option if isinstance(option, Mapping) else {None: option}
        check_source_names(recipe, (source for source in by_source if source is not None))
        for index, source in enumerate(recipe.sources):
            if (value := by_source.get(source.name, by_source.get(None))) is not None:
                try:
                    recipe.sources[index] = SourceSettings.model_validate(vars(source) | {name: value})
                except ValidationError as error:
                    problem = f" cannot be {quote_value(value)}. {error.errors()[0]['msg']}."
                    raise InvalidInput(Message(Parameter(name), problem)) from error


def parse_time_heading(fields: Mapping[str, Any] | None) -> str | None:
    """Return the heading that the argument `map` gives for `observed_at`."""
    if not isinstance(fields or {}, Mapping) or set(fields or ()) - {"observed_at"}:
        raise InvalidInput(
            Message(
                "combine maps only the column that dates each row, as in ",
                Parameter("map", {"observed_at": "COLUMN"}),
                ". To rename a column, use ",
                Parameter("column", {"KEY": "HEADING"}),
                ".",
            )
        )
    return str(fields["observed_at"]) if fields else None


def parse_column_headings(column: Any) -> dict[str, list[str]]:
    pairs = (
        column.items() if isinstance(column, Mapping) else ((name, name) for name in to_string_list(column))
    )
    return {check_name("column's key", key): to_string_list(key_headings) for key, key_headings in pairs}


def check_output_paths(outputs: Mapping[str, object], inputs: Iterable[object]) -> None:
    """Refuse to write an input, or to write one path twice. `outputs` is by parameter name."""
    used = {
        Path(path).resolve(): "one of the tables to read"
        for path in inputs
        if isinstance(path, str | os.PathLike)
    }
    for name, path in outputs.items():
        if isinstance(path, str | os.PathLike):
            for other, role in used.items():
                exists = other.exists() and Path(path).exists()
                if other == Path(path).resolve() or (exists and other.samefile(path)):
                    raise InvalidInput(
                        Message(f"{path} is {role}. Set ", Parameter(name), " to another path.")
                    )
            used[Path(path).resolve()] = "already an output"
