"""Execute SQLAlchemy Core statements directly on the driver's cursor.

A write runs about a dozen small statements, and SQLAlchemy's result handling costs several times as much as
SQLite's execution. Every column is a number, text or bytes, so statements are compiled once and run without
result processing.
"""

from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from operator import itemgetter
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar, cast

from pydantic_core import to_json
from sqlalchemy import (
    BindParameter,
    ClauseElement,
    ColumnElement,
    Dialect,
    Executable,
    Table,
    Text,
    bindparam,
    text,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

MAX_CHARACTER = "\U0010ffff"
"""Appended to a prefix, it gives the upper bound of the names that start with that prefix."""
Row = Any
"""A named tuple with one field for each selected column."""
RawRow = tuple[Any, ...]
_INTEGRITY_CHECK = text("PRAGMA integrity_check(10)")
Shape = TypeVar("Shape", bound=RawRow)


class InJsonArray(FunctionElement[bool]):
    """`column IN (...)` with the list bound as one JSON parameter, so the SQL is independent of length."""

    inherit_cache = True

    def __init__(self, column: ColumnElement[Any], parameter: str) -> None:
        super().__init__(column, bindparam(parameter, type_=Text))


@compiles(InJsonArray)
def _compile_in_json_array(element: InJsonArray, compiler: SQLCompiler, **options: Any) -> str:
    column, items = element.clauses
    column_sql, items_sql = compiler.process(column, **options), compiler.process(items, **options)
    if compiler.dialect.name == "sqlite":
        # Each IN builds a temporary index, which takes longer than the rest of a lookup by one id.
        name = cast(BindParameter[str], items).key
        options.get("array_names", []).append(name)
        if name in options.get("singleton_names", ()):
            return f"{column_sql} = json_extract({items_sql}, '$[0]')"
        return f"{column_sql} IN (SELECT value FROM json_each({items_sql}))"
    sql_type = "text" if column.type.python_type is str else "bigint"
    return f"{column_sql} = ANY(ARRAY(SELECT json_array_elements_text({items_sql}::json)::{sql_type}))"


def build_range_filter(
    column: ColumnElement[Any], lower_bound: object, upper_bound: object
) -> ColumnElement[bool]:
    """Build BETWEEN for text. The bounds get the column's collation, which PostgreSQL's BETWEEN rejects."""
    return (column >= lower_bound) & (column <= upper_bound)


def encode_json_array(items: Iterable[int | str]) -> str:
    """Encode `items` as the parameter of an `InJsonArray` filter."""
    return to_json(list(items)).decode()


class _CompiledStatement(NamedTuple):
    sql: str
    get_values: Callable[[dict[str, Any]], Sequence[Any]]
    """Returns the positional values, given the parameters by name."""
    constants: dict[str, Any]
    array_names: Sequence[str]
    """The parameters of `InJsonArray` filters that have faster SQL for a single item."""
    variants: dict[tuple[str, ...], str]
    """The SQL for each combination of `array_names` that have a single item."""


class CursorOperations(Protocol):
    """The backend operations that a `Transaction` needs."""

    def insert_many(
        self, cursor: Any, table: Table, columns: Sequence[str], rows: Sequence[RawRow]
    ) -> None: ...

    def insert_columns(
        self, cursor: Any, table: Table, columns: Mapping[str, list[Any]], constants: Mapping[str, Any]
    ) -> Sequence[int]: ...

    def acquire_lock(self, cursor: Any, names: Sequence[object], *, shared: bool) -> None: ...

    def stream_rows(self, cursor: Any, sql: str, values: Sequence[Any]) -> Iterator[RawRow]: ...


class StatementCache:
    """Compiled statements for one dialect. Statements are module constants, so the cache is bounded."""

    _by_dialect: ClassVar[dict[str, dict[Executable, _CompiledStatement]]] = {}

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._compiled = self._by_dialect.setdefault(dialect.name, {})

    def bind_statement(self, statement: Executable, parameters: dict[str, Any]) -> tuple[str, Sequence[Any]]:
        compiled = self._compiled.get(statement) or self._compile_statement(statement)
        sql, get_values, constants, array_names, variants = compiled
        if constants:
            parameters = constants | parameters
        if array_names and (singletons := tuple([n for n in array_names if _is_singleton(parameters[n])])):
            if singletons not in variants:
                variants[singletons] = str(self._run_compiler(statement, singleton_names=singletons))
            sql = variants[singletons]
        return sql, get_values(parameters)

    def _compile_statement(self, statement: Executable) -> _CompiledStatement:
        array_names: list[str] = []
        compiled = self._run_compiler(statement, array_names=array_names)
        constants = {name: bind.value for bind, name in compiled.bind_names.items() if not bind.required}
        self._compiled[statement] = _CompiledStatement(
            str(compiled), _build_getter(compiled.positiontup or ()), constants, array_names, {}
        )
        return self._compiled[statement]

    def _run_compiler(self, statement: Executable, **options: Sequence[str]) -> SQLCompiler:
        assert isinstance(statement, ClauseElement)
        compiled = statement.compile(dialect=self.dialect, compile_kwargs=options)
        assert isinstance(compiled, SQLCompiler)
        return compiled


def _build_getter(names: Sequence[str]) -> Callable[[dict[str, Any]], Sequence[Any]]:
    # With one name, `itemgetter` would return the value and not a tuple.
    return itemgetter(*names) if len(names) > 1 else lambda parameters: [parameters[name] for name in names]


def _is_singleton(array_json: str) -> bool:
    """Return whether a JSON array certainly has exactly one item."""
    return "," not in array_json and array_json != "[]"


class Transaction:
    """Executes statements in one transaction.

    With `cursor=None` it represents a database that does not exist yet, and every query returns no rows.
    """

    def __init__(self, cursor: Any, statements: StatementCache, backend: CursorOperations) -> None:
        self._cursor = cursor
        self._statements = statements
        self._backend = backend
        self._skips_locks = False
        self.dialect = statements.dialect.name

    def fetch_rows(self, statement: Executable, /, **parameters: Any) -> list[Row]:
        build_row = _build_row_factory(_build_row_type(statement), statement)
        return list(map(build_row, self._fetch_raw_rows(statement, parameters)))

    def fetch_rows_as(
        self, row_type: type[Shape], statement: Executable, /, **parameters: Any
    ) -> list[Shape]:
        """Return the rows as `row_type`, a named tuple whose fields `statement` must select by name."""
        return list(map(_build_row_factory(row_type, statement), self._fetch_raw_rows(statement, parameters)))

    def fetch_first(self, statement: Executable, /, **parameters: Any) -> Row | None:
        rows = self._fetch_raw_rows(statement, parameters)
        return tuple.__new__(_build_row_type(statement), rows[0]) if rows else None

    def fetch_scalar(self, statement: Executable, /, **parameters: Any) -> Any:
        rows = self._fetch_raw_rows(statement, parameters)
        return rows[0][0] if rows else None

    def fetch_column(self, statement: Executable, /, **parameters: Any) -> list[Any]:
        return [value for (value,) in self._fetch_raw_rows(statement, parameters)]

    def fetch_columns(self, statement: Any, /, **parameters: Any) -> list[list[Any]]:
        """Return one list per column, which is faster than named tuples for large results."""
        rows = self._fetch_raw_rows(statement, parameters)
        return [list(map(itemgetter(index), rows)) for index in range(len(statement.selected_columns))]

    def stream_rows(self, statement: Executable, /, **parameters: Any) -> Iterator[RawRow]:
        """Yield rows in bounded memory. No other statement may run until the iterator is exhausted."""
        if self._cursor is not None:
            yield from self._backend.stream_rows(
                self._cursor, *self._statements.bind_statement(statement, parameters)
            )

    def lock_table(self, table: Table) -> None:
        """Block other writers to `table` until the transaction ends. SQLite already blocks them."""
        if self.dialect == "postgresql":
            self._cursor.execute(f"LOCK TABLE {table.name} IN EXCLUSIVE MODE")

    def check_integrity(self) -> list[str]:
        """Return SQLite's integrity errors. On PostgreSQL, which checks its own files, return none."""
        messages = self.fetch_column(_INTEGRITY_CHECK) if self.dialect == "sqlite" else []
        return [message for message in messages if message != "ok"]

    def execute(self, statement: Executable, /, **parameters: Any) -> int:
        """Execute `statement`, and return the number of affected rows."""
        if self._cursor is None:
            return 0
        return int(self._cursor.execute(*self._statements.bind_statement(statement, parameters)).rowcount)

    def insert_row(self, statement: Executable, /, **parameters: Any) -> int:
        """Insert one row, and return its id."""
        cursor = self._cursor.execute(*self._statements.bind_statement(statement, parameters))
        return int(cursor.lastrowid if self.dialect == "sqlite" else cursor.fetchone()[0])

    def execute_many(self, statement: Executable, rows: Sequence[dict[str, Any]]) -> None:
        if rows:
            bound_statements = [self._statements.bind_statement(statement, row) for row in rows]
            self._cursor.executemany(bound_statements[0][0], [values for _, values in bound_statements])

    def insert_many(self, table: Table, columns: Sequence[str], rows: Sequence[RawRow]) -> None:
        if rows:
            self._backend.insert_many(self._cursor, table, columns, rows)

    def insert_columns(
        self, table: Table, columns: Mapping[str, list[Any]], constants: Mapping[str, Any]
    ) -> Sequence[int]:
        """Insert the rows that have the cells in `columns` and share `constants`, and return their ids."""
        if not next(iter(columns.values())):
            return ()
        return self._backend.insert_columns(self._cursor, table, columns, constants)

    def acquire_lock(self, *names: object, shared: bool = False) -> None:
        """Hold the lock identified by `names` until the transaction ends."""
        if self._cursor is not None and not self._skips_locks:
            self._backend.acquire_lock(self._cursor, names, shared=shared)

    @contextmanager
    def skip_locks(self) -> Iterator[None]:
        """Disable `acquire_lock` in this context. The caller must already hold locks that cover its work."""
        self._skips_locks = True
        try:
            yield
        finally:
            self._skips_locks = False

    def _fetch_raw_rows(self, statement: Executable, parameters: dict[str, Any]) -> list[RawRow]:
        if self._cursor is None:
            return []
        rows: list[RawRow] = self._cursor.execute(
            *self._statements.bind_statement(statement, parameters)
        ).fetchall()
        return rows


@cache
def _build_row_type(statement: Any) -> type[RawRow]:
    return namedtuple("Row", statement.selected_columns.keys())


@cache
def _build_row_factory(row_type: Any, statement: Any) -> Callable[[RawRow], Any]:
    """Check the column order once per statement, so that a misplaced column fails on first use."""
    selected = tuple(statement.selected_columns.keys())
    if selected != row_type._fields[: len(selected)]:
        raise TypeError(
            f"{row_type.__name__} has the fields {row_type._fields}, but {selected} are selected."
        )
    return (
        partial(tuple.__new__, row_type) if selected == row_type._fields else lambda cells: row_type(*cells)
    )


def bind_parameters(*names: str) -> dict[str, Any]:
    """Build insert or update values that bind each column to the parameter of the same name."""
    return {name: bindparam(name) for name in names}
