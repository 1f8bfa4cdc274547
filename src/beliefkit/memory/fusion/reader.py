"""The first stage of `combine`: read each table into columns."""

from collections.abc import Mapping, Sequence

from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.messages import Message, Parameter, get_message
from beliefkit.memory.core.column_types import ColumnFormat
from beliefkit.memory.core.validation import check_name
from beliefkit.memory.fusion.cells import apply_locale, validate_cells
from beliefkit.memory.fusion.loaded_table import LoadedTable
from beliefkit.memory.fusion.messages import StageMessages
from beliefkit.memory.fusion.recipe import Recipe, SourceSettings
from beliefkit.memory.fusion.row_dates import is_time_heading
from beliefkit.tables import ExpectedColumns, Table, TableInput, buffer_input, normalize_heading, read_table
from beliefkit.tables.columns import ColumnarTable, read_frame_columns, transpose_table
from beliefkit.tables.frames import is_frame

Renames = Mapping[str, Sequence[str]]
"""The argument `column`: the headings that each key has in any table."""
_KEY_HINT = "Specify one of those headings, or a column's position, such as 1."
_NO_HEADER_HINT = Message(" If it has no header, add ", Parameter("header_rows", 0), ".")


def read_tables(
    inputs: Sequence[TableInput], recipe: Recipe, renames: Renames, messages: StageMessages
) -> list[LoadedTable]:
    """Read one of `inputs` for each of `recipe.sources`, with the names and columns that the user chose."""
    if recipe.only and not (renames or any(source.columns for source in recipe.sources)):
        raise InvalidInput(
            Message(
                Parameter("only", True),
                " keeps the columns that ",
                Parameter("column"),
                " names, so it needs at least one.",
            )
        )
    tables = []
    for data, source in zip(inputs, recipe.sources, strict=True):
        try:
            table = _load_table(data, source, recipe, renames, messages)
        except InvalidInput as error:
            raise InvalidInput(Message(f"Source {quote_value(source.name)}: ", get_message(error))) from error
        table = validate_cells(table, recipe.missing)
        tables.append(apply_locale(table, source.locale, messages) if source.locale else table)
    headings = {normalize_heading(heading) for table in tables for heading in table.headings.values()}
    requested = [heading for key_headings in renames.values() for heading in key_headings]
    if absent := [heading for heading in requested if normalize_heading(heading) not in headings]:
        raise InvalidInput(
            Message(f"No table has a column {quote_names(absent)}. Correct ", Parameter("column"), ".")
        )
    time_headings = dict.fromkeys(source.updated_at for source in recipe.sources if source.updated_at)
    if absent := [heading for heading in time_headings if normalize_heading(heading) not in headings]:
        raise InvalidInput(f"No table has the column {quote_names(absent)}, which is to date its rows.")
    return tables


def check_has_values(table: LoadedTable) -> None:
    columns = table.drop_columns(table.key_columns).columns.values()
    if not (table.row_count and any(cell is not None for column in columns for cell in column.cells)):
        raise InvalidInput(f"Source {quote_value(table.source)}: {table.name} contains no values. Omit it.")


def _load_table(
    data: TableInput, source: SourceSettings, recipe: Recipe, renames: Renames, messages: StageMessages
) -> LoadedTable:
    table, row_numbers, columns = _open_table(data, source, recipe)
    index_by_heading = {normalize_heading(heading): index for index, heading in enumerate(table.headings)}
    indexes = (
        table.column_indexes.get(heading, index_by_heading.get(normalize_heading(heading)))
        for heading in source.on or recipe.on
    )
    key_indexes = list(dict.fromkeys(index for index in indexes if index is not None))
    renamed = _find_renamed_columns(index_by_heading, source, renames)
    warnings = [*table.warnings, *_describe_changed_columns(table, source, recipe)]
    messages.warnings += (Message(f"{source.name}: ", warning) for warning in warnings)
    kept: Sequence[int] = range(len(table.headings))
    if recipe.only:
        if not renamed:
            found = f" names. Found: {quote_names(table.headings)}."
            raise InvalidInput(Message(f"{table.name} has no column that ", Parameter("column"), found))
        kept = [*key_indexes, *renamed, *(n for n in kept if is_time_heading(table.headings[n], source))]
    names = {index: renamed.get(index, table.headings[index]) for index in kept}
    names = {
        index: check_name("key", name or table.headings[index])
        for index, name in names.items()
        if name or index in key_indexes
    }
    _check_distinct_names(table, names)
    formats = {normalize_heading(heading): name for heading, name in source.formats.items()}
    return LoadedTable(
        source.name,
        table.name,
        {name: columns[index] for index, name in names.items()},
        {name: table.headings[index] for index, name in names.items()},
        [names[index] for index in key_indexes],
        row_numbers,
        table.row_noun,
        delimiter=table.delimiter,
        date_order=source.date_order,
        has_locale=source.locale is not None,
        formats={
            heading: ColumnFormat(True) if name == "decimal-comma" else ColumnFormat(date_order=name)
            for heading in table.headings
            if (name := formats.get(normalize_heading(heading)))
        },
    )


def _open_table(data: TableInput, source: SourceSettings, recipe: Recipe) -> ColumnarTable:
    """Read a table. Its header is the row that has the source's key, or one of the recipe's key columns."""
    data, errors = buffer_input(data), []
    hint = _KEY_HINT + (_NO_HEADER_HINT if source.header_rows and not is_frame(data) else "")
    for required in [source.on] if source.on or not recipe.on else [[heading] for heading in recipe.on]:
        expected = ExpectedColumns(
            required, hint=hint, only=recipe.only, header_rows=source.header_rows, flatten=True
        )
        try:
            if is_frame(data) and source.sheet is None:
                return read_frame_columns(data, expected)
            table = read_table(
                data, expected, sheet=source.sheet, encoding=source.encoding, quotes=source.quotes
            )
        except InvalidInput as error:
            errors.append(error)
        else:
            return transpose_table(table)
    raise errors[0]


def _find_renamed_columns(
    index_by_heading: Mapping[str, int], source: SourceSettings, renames: Renames
) -> dict[int, str]:
    """Return the new names by column index. A key of `renames` takes the first of its headings found."""
    renamed = {}
    for key, headings in (*((key, [heading]) for heading, key in source.columns.items()), *renames.items()):
        candidates = [*headings, key] if key in renames else headings
        indexes = (index_by_heading.get(normalize_heading(heading)) for heading in candidates)
        if (index := next((index for index in indexes if index is not None), None)) is not None:
            renamed[index] = key
    return renamed


def _describe_changed_columns(table: Table, source: SourceSettings, recipe: Recipe) -> list[str]:
    """Return warnings if the table's headings are not those in the recipe."""
    warnings = []
    found, known = set(map(normalize_heading, table.headings)), set(map(normalize_heading, source.columns))
    if absent := [heading for heading in source.columns if normalize_heading(heading) not in found]:
        warnings.append(f"The recipe's columns {quote_names(absent)} are not in {table.name}.")
    new = [heading for heading in table.headings if normalize_heading(heading) not in known]
    if new and known and recipe.match_columns is False and not recipe.only:
        warnings.append(f"The columns {quote_names(new)} are not in the recipe, so they keep their headings.")
    return warnings


def _check_distinct_names(table: Table, names: Mapping[int, str]) -> None:
    index_by_name: dict[str, int] = {}
    for index, name in names.items():
        if (other := index_by_name.setdefault(name, index)) != index:
            raise InvalidInput(
                Message(
                    f"{table.name}: the columns {quote_value(table.headings[other])} and "
                    f"{quote_value(table.headings[index])} would both be the key {quote_value(name)}. "
                    "Rename one with ",
                    Parameter("column"),
                    ", or add ",
                    Parameter("only", True),
                    ".",
                )
            )
