"""Handlers that import and export tables."""

import io
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from beliefkit.api.requests.base import get_arguments
from beliefkit.api.requests.files import ExportRequest, ImportClaimsRequest, ImportsRequest, UndoRequest
from beliefkit.api.results import Import, ImportResult, Undone
from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core import validation
from beliefkit.memory.handlers.arguments import MAX_COUNT, parse_optional_time
from beliefkit.memory.handlers.registry import StoreContext, register_handler
from beliefkit.memory.jobs.refresh import ALL_FACTS
from beliefkit.memory.jobs.runner import simulate_job
from beliefkit.tables.output_formats import Output

if TYPE_CHECKING:
    from beliefkit.memory.importers.pipeline import ImportMode

_MODE_FIELDS = ("dry_run", "again", "copies", "replace", "allow_older", "allow_shrink")


@register_handler
def handle_import_claims(context: StoreContext, request: ImportClaimsRequest) -> ImportResult:
    from beliefkit.memory.importers.options import validate_import_options
    from beliefkit.memory.importers.pipeline import ImportMode, import_data

    transactions = context.transactions
    arguments = get_arguments(request, exclude=("path", "format", "model"))
    mode = ImportMode(**{name: arguments.pop(name) for name in _MODE_FIELDS})
    options = validate_import_options(transactions.get_time(), **arguments)
    if request.format is not None:
        return _import_external_file(context, request, request.format, options, mode)
    if request.model is not None:
        raise InvalidInput(
            Message(
                "A table has its own keys and values, so ",
                Parameter("model"),
                " requires ",
                Parameter("format"),
                ".",
            )
        )
    return import_data(
        replace(transactions, refreshes=False),
        transactions.open_job,
        request.path,
        options,
        mode,
        context.database.exists,
    )


@register_handler
def handle_imports(context: StoreContext, request: ImportsRequest) -> list[Import]:
    from beliefkit.memory.reads.imports import list_imports

    with context.transactions("read") as namespace:
        return list_imports(namespace)


@register_handler
def handle_undo(context: StoreContext, request: UndoRequest) -> Undone:
    from beliefkit.memory.importers.undo import undo_import

    number = (
        None
        if request.number is None
        else validation.check_count("import's number", request.number, MAX_COUNT)
    )
    if request.dry_run and context.database.exists():
        return simulate_job(context.transactions, lambda job: undo_import(job, number))
    with context.transactions.open_job(create=False, resume_cause="undo") as job:
        return undo_import(job, number)


@register_handler
def handle_export(context: StoreContext, request: ExportRequest) -> str | None:
    from beliefkit.memory.exporters.export import ExportOptions, export_namespace

    options = ExportOptions(
        **get_arguments(request, exclude=("to", "format", "as_of")), as_of=parse_optional_time(request.as_of)
    )
    buffer = io.StringIO(newline="")
    output = Output(buffer if request.to is None else request.to, request.format)
    options.validate_format(output.format)
    context.transactions.refresh_scopes(ALL_FACTS)
    if not request.claims:
        context.detect_rivals(max_batches=None, use_models=False)
    with output.open() as file, context.transactions("read") as namespace:
        export_namespace(namespace, file, options, output.format)
    return buffer.getvalue() if request.to is None else None


def _import_external_file(
    context: StoreContext,
    request: ImportClaimsRequest,
    format: str,
    options: Mapping[str, Any],
    mode: "ImportMode",
) -> ImportResult:
    from beliefkit.memory.extraction.prompts import resolve_model
    from beliefkit.memory.importers.external.extraction import NoteExtractor
    from beliefkit.memory.importers.external.pipeline import import_external
    from beliefkit.memory.importers.external.reader import read_external_file

    now = context.transactions.get_time()
    contents = read_external_file(request.path, format, options, context.transactions.name, now)
    extractor = None
    if request.model is not None:
        model = resolve_model(request.model, context.models.get_model)
        extractor = NoteExtractor(model, lambda name: context.with_namespace(name).transactions, now)
    return import_external(context.transactions.open_namespaces, contents, mode, extractor)
