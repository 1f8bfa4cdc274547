"""Which column of a table holds which field, as typed in a command or a URL."""

from collections.abc import Iterator, Sequence

from beliefkit.common.errors import InvalidInput, quoted
from beliefkit.common.messages import Message, Parameter


def column_map(pairs: Sequence[str] | None) -> dict[str, str]:
    """Read `--map a=b --map c=d`, or `--map a=b,c=d`."""
    columns = {}
    for field, has_column, column in _parted(pairs):
        if not has_column:
            raise InvalidInput(
                Message(
                    "The ",
                    Parameter("map"),
                    f" entry {quoted(field)} has no '='. Write FIELD=COLUMN, such as entity=Company.",
                )
            )
        columns[field.strip().lower()] = column
    return columns


def key_map(pairs: Sequence[str] | None) -> dict[str, str]:
    """Read `--column` likewise. A heading alone keeps its name."""
    columns: dict[str, str] = {}
    for key, renames, heading in _parted(pairs):
        if key.strip() in columns:
            raise InvalidInput(
                Message(Parameter("column"), f" names {quoted(key)} twice. Map each key to one column.")
            )
        columns[key.strip()] = heading if renames else key
    return columns


def _parted(options: Sequence[str] | None) -> Iterator[tuple[str, str, str]]:
    for option in options or ():
        parts = option.split(",")
        for pair in parts if all("=" in part for part in parts) else [option]:
            yield pair.partition("=")
