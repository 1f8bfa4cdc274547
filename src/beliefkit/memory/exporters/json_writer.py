"""Write rows as JSON Lines or as a JSON array."""

from collections.abc import Iterable
from typing import TextIO

from beliefkit.memory.core.values import Document, encode_json


def write_json(file: TextIO, rows: Iterable[Document], *, as_array: bool) -> None:
    if not as_array:
        file.writelines(encode_json(row) + "\n" for row in rows)
        return
    file.write("[")
    file.writelines((",\n" if index else "\n") + encode_json(row) for index, row in enumerate(rows))
    file.write("\n]\n")
