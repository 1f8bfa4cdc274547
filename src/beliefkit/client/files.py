"""The client's side of the requests that read or write a local file."""

import io
from collections.abc import Callable, Mapping

from beliefkit.api.results import QueuedBelief
from beliefkit.client.serialization import Fields, encode_json
from beliefkit.common.errors import TooLarge
from beliefkit.tables.output_formats import BINARY_FORMATS, Output


def prepare_upload(fields: Fields) -> tuple[Fields, bytes]:
    """Return the query fields and the body of an import request."""
    from beliefkit.tables.frames import (
        FRAME_NAME,
        LIST_NAME,
        convert_records,
        extract_frame_columns,
        is_frame,
    )
    from beliefkit.tables.input_buffer import BufferedFile, ExportFile
    from beliefkit.tables.parquet import is_parquet, read_parquet_frame
    from beliefkit.tables.reader import buffer_input

    if "format" in fields and isinstance(fields["path"], Mapping | list):
        document = fields.pop("path")
        return fields | {"name": "The data"}, encode_json(document)
    data = buffer_input(fields.pop("path"))
    for name in ("map", "column"):
        if isinstance(pairs := fields.get(name), Mapping):
            fields[name] = [f"{field}={heading}" for field, heading in pairs.items()]
    name = FRAME_NAME
    if isinstance(data, BufferedFile) and is_parquet(data.content):
        is_wide = fields.get("entity_column") is not None
        name, data = data.name, read_parquet_frame(data, flatten=is_wide)
    if is_frame(data):
        headings, columns = extract_frame_columns(data)
        rows = [dict(zip(headings, row, strict=True)) for row in zip(*columns, strict=True)]
        return fields | {"name": name}, encode_json(rows)
    if isinstance(data, list):
        return fields | {"name": LIST_NAME}, encode_json(convert_records(data))
    if isinstance(data, ExportFile):
        raise TooLarge(f"{data.name} is too large for a request. Run beliefkit import on the database.")
    if data.was_text:
        fields.pop("encoding", None)
    return fields | {"name": data.name}, data.content


def download_export(fields: Fields, fetch: Callable[[Fields], bytes]) -> str | None:
    destination, buffer = fields.pop("to", None), io.StringIO(newline="")
    output = Output(buffer if destination is None else destination, fields.get("format"))
    content = fetch(fields | {"format": output.format})
    with output.open() as file:
        if output.format in BINARY_FORMATS:
            file.buffer.write(content)
        else:
            file.write(content.decode())
    return buffer.getvalue() if destination is None else None


def download_review_queue(
    fields: Fields, fetch: Callable[[Fields], list[QueuedBelief]]
) -> list[QueuedBelief]:
    output = Output(fields.pop("out"), default_format="csv") if "out" in fields else None
    queue = fetch(fields)
    if output:
        from beliefkit.memory.exporters.review_sheet import write_review_sheet

        with output.open() as file:
            write_review_sheet(file, queue, output.format)
    return queue
