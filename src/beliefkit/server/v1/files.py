"""The endpoints that upload and download files."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Annotated, Any

from fastapi import Body, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from beliefkit.api.requests.files import ExportRequest, ImportClaimsRequest
from beliefkit.api.results import ImportResult
from beliefkit.api.routes import select_route
from beliefkit.common.column_map import parse_column_map, parse_key_map
from beliefkit.common.errors import InvalidInput
from beliefkit.memory.core.validation import check_optional_name
from beliefkit.memory.exporters import claim_format
from beliefkit.memory.importers.options import ImportOptions
from beliefkit.server.auth import CallerAccess
from beliefkit.server.permissions import Access
from beliefkit.server.v1.authorization import reject_model_setting, require_any_source
from beliefkit.server.v1.field_models import build_field_model, build_query_model, define_fields
from beliefkit.server.v1.workbooks import check_workbook_memory
from beliefkit.tables.archives import unpack_file
from beliefkit.tables.input_buffer import FORMAT_COLUMN, BufferedFile
from beliefkit.tables.output_formats import Output
from beliefkit.tables.parquet import is_parquet

_MEDIA_TYPES = {
    "jsonl": "application/x-ndjson",
    "csv": "text/csv",
    "json": "application/json",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_CHUNK_BYTES = 1 << 18

_IMPORT_ROUTE = select_route(ImportClaimsRequest, ())
_ImportQuery: Any = build_query_model(
    _IMPORT_ROUTE,
    {"name": (str | None, Field(None, description="The file's name, for messages and the list of imports."))}
    | define_fields(_IMPORT_ROUTE, in_query=True),
)
_ExportQuery: Any = build_field_model(select_route(ExportRequest, ()))
_FileContent = Annotated[bytes, Body(media_type="application/octet-stream")]


def export_file(access: CallerAccess, fields: Annotated[_ExportQuery, Query()]) -> Response:
    # With a temporary file, a slow client holds neither a transaction nor the whole export in memory.
    with TemporaryDirectory() as directory:
        path = Path(directory, "export")
        file_format = Output(path, "jsonl" if fields.format is None else fields.format).format
        access.store.export(path, **vars(fields) | {"format": file_format})
        return StreamingResponse(_read_chunks(path.open("rb")), media_type=_MEDIA_TYPES[file_format])


def import_file(
    access: CallerAccess, fields: Annotated[_ImportQuery, Query()], file: _FileContent = b""
) -> ImportResult:
    require_any_source(access)
    _check_upload(file, fields.sheet)
    column_map = parse_column_map(fields.map)
    options: dict[str, Any] = {**vars(fields), "map": column_map, "column": parse_key_map(fields.column)}
    name = check_optional_name("file's name", options.pop("name"))
    if fields.format is not None and access.token:
        # The file names one namespace per user, and the token must have access to each.
        dry_run_options: dict[str, Any] = options | {"dry_run": True, "again": True}
        for namespace in access.store.import_claims(_open_content(file, name), **dry_run_options).namespaces:
            Access.from_token(access.token, access.store, namespace)
    elif fields.entity_column is None and not (fields.rulings or fields.matches):
        _reject_model_settings(_open_content(file, name), ImportOptions(map=column_map, sheet=fields.sheet))
    return access.store.import_claims(_open_content(file, name), **options)


def _check_upload(content: bytes, sheet: str | None) -> None:
    """Reject a file that could exhaust the server's memory, also if it is inside an archive."""
    content = unpack_file(BufferedFile("The file", content), sheet)[0].content
    if is_parquet(content):
        # Polars cannot bound the memory that a Parquet file expands to.
        raise InvalidInput(
            "A server does not open Parquet files. Send the rows as CSV or JSON, or pass the unpacked file "
            "to the Python client, which converts it."
        )
    check_workbook_memory(content)


def _read_chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def _open_content(content: bytes, name: str | None) -> BytesIO:
    file = BytesIO(content)
    file.name = name
    return file


def _reject_model_settings(file: BytesIO, options: ImportOptions) -> None:
    """A claims export contains settings, so importing one is subject to the same check as `config`."""
    try:
        table = options.read_input(file)
    except InvalidInput:
        # The import treats a file as an export only if it can be read with these options.
        return
    for _, cells in table if FORMAT_COLUMN in table.columns else ():
        setting = claim_format.read_setting(dict(zip(table.columns, cells, strict=True)))
        if setting and setting.kind == "config":
            reject_model_setting(setting.key, setting.value)
