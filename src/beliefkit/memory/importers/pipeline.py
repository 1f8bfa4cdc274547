"""Import a table: read and validate every row, then add all claims atomically."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import Any

from beliefkit.api.results import ImportResult
from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.formatting import format_count
from beliefkit.common.messages import Message, Parameter, get_message
from beliefkit.memory.core.enums import KEY
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.importers.claim_batch import ClaimBatch, iter_claim_batches
from beliefkit.memory.importers.claim_reader import RowReader
from beliefkit.memory.importers.editions import EditionComparison, omit_new_keys
from beliefkit.memory.importers.external_sort import ExternalSorter
from beliefkit.memory.importers.format_detection import detect_external_format
from beliefkit.memory.importers.long_rows import read_long_claims
from beliefkit.memory.importers.matches import import_matches
from beliefkit.memory.importers.number_cells import NumberNormalizer
from beliefkit.memory.importers.options import ImportOptions
from beliefkit.memory.importers.overlap import OverlapAnalyzer
from beliefkit.memory.importers.restore import validate_settings
from beliefkit.memory.importers.rulings import read_rulings
from beliefkit.memory.importers.saved_options import get_reusable_options, read_with_stored_options
from beliefkit.memory.importers.source_formats import FormatConverter
from beliefkit.memory.importers.staging import StagedImport, add_claims, build_empty_replace_error
from beliefkit.memory.importers.supersession import find_placeholder_claims, load_earlier_claims
from beliefkit.memory.importers.wide_rows import map_date_column, read_wide_claims
from beliefkit.memory.jobs.runner import Job, JobFactory, simulate_job
from beliefkit.memory.reads.changes import find_changed_beliefs, load_believed_values
from beliefkit.memory.reads.suggestions import generate_import_hints
from beliefkit.memory.repository import imports
from beliefkit.memory.repository.keys import load_schemas
from beliefkit.memory.repository.names import list_names
from beliefkit.memory.repository.namespace import FactName, NamespaceSession, SessionFactory
from beliefkit.memory.repository.value_samples import load_value_sample
from beliefkit.tables import Table, TableInput, buffer_input, normalize_heading
from beliefkit.tables.input_buffer import FORMAT_COLUMN


@dataclass(frozen=True)
class ImportMode:
    """Options that control how a table is applied after it is read."""

    dry_run: bool = False
    again: bool = False
    copies: bool = True
    replace: bool = False
    allow_older: bool = False
    allow_shrink: bool = False


def import_data(
    open_namespace: SessionFactory,
    open_job: JobFactory,
    data: TableInput,
    option_values: Mapping[str, Any],
    mode: ImportMode,
    database_exists: Callable[[], bool],
) -> ImportResult:
    """Read `data` and import it. `option_values` are fields of `ImportOptions`.

    A dry run never creates the database, so it calls `database_exists` before simulating a replacement.
    """
    if mode.replace and (option_values.get("rulings") or option_values.get("matches")):
        raise InvalidInput(
            Message(
                Parameter("replace", True),
                " applies to a source's claims, so it cannot be combined with ",
                Parameter("rulings", True),
                " or ",
                Parameter("matches", True),
                ".",
            )
        )
    if not mode.replace and (mode.allow_older or mode.allow_shrink):
        name = "allow_older" if mode.allow_older else "allow_shrink"
        raise InvalidInput(
            Message(Parameter(name, True), " applies only with ", Parameter("replace", True), ".")
        )
    data = buffer_input(data)
    try:
        table, options = read_with_stored_options(open_namespace, data, option_values, replace=mode.replace)
    except InvalidInput as error:
        if format := detect_external_format(data):
            raise InvalidInput(
                Message(
                    "The file looks like a memory export, so import it with ",
                    Parameter("format", format),
                    ". Reading it as a table failed: ",
                    get_message(error),
                )
            ) from error
        raise
    # Drop this reference, so that the file's bytes are freed once the table has been read.
    del data
    run_import = partial(import_table, table=table, options=options, mode=mode)
    if not mode.dry_run:
        with open_job() as job:
            return run_import(job)
    if mode.replace and database_exists():
        return simulate_job(open_namespace, run_import).model_copy(update={"dry_run": True, "number": None})
    with open_namespace("read") as namespace:
        return run_import(Job(namespace), writes=False)


def import_table(
    job: Job, table: Table, options: ImportOptions, mode: ImportMode, *, writes: bool = True
) -> ImportResult:
    """Import `table`, or only validate it if `writes` is false."""
    namespace = job.namespace
    if options.matches or options.rulings:
        job.acquire_lock()
    if options.matches:
        # No digest is stored: importing matches is idempotent, and may be repeated after an unmerge.
        result = import_matches(job, RowReader(table, options, namespace.now), dry_run=not writes)
        return result.model_copy(update={"warnings": [*table.warnings, *result.warnings]})
    digest = _compute_import_digest(table, options)
    if not (mode.again or mode.replace) and imports.is_imported(namespace, digest):
        warnings = list(_iter_outdated_warnings(namespace, options, digest))
        return ImportResult(claims=0, already_imported=True, dry_run=not writes, warnings=warnings)
    table, reading_options = map_date_column(table, options)
    number_cells = _create_number_normalizer(namespace, table, reading_options)
    rows = RowReader(number_cells.table, reading_options, namespace.now)
    if mode.replace and rows.is_archive:
        raise InvalidInput(
            Message(
                f"{table.name} is a backup, not one source's file, so it cannot be imported with ",
                Parameter("replace", True),
                ".",
            )
        )
    overlap = OverlapAnalyzer(namespace)
    edition = EditionComparison(table.name, options) if mode.replace else None
    with closing(ExternalSorter()) as sorter:
        for batch in overlap.analyze_batches(_read_claims(namespace, rows), job.refresh_snapshot):
            if writes:
                sorter.add_batch(batch)
            if edition:
                edition.add_batch(batch)
        if mode.replace and not overlap.claim_count:
            raise build_empty_replace_error(table.name)
        replaced_facts = _check_edition(namespace, edition, overlap, mode) if edition else {}
        validate_settings(rows.settings, namespace.now)
        result = ImportResult(
            claims=overlap.claim_count,
            settings=len(rows.settings),
            dry_run=not writes,
            warnings=[
                *table.warnings,
                *rows.warnings,
                *number_cells.iter_warnings(),
                *overlap.iter_warnings(),
            ],
            skipped=rows.skipped_count,
            met=None if options.rulings else overlap.summarize_overlap(),
        )
        if edition:
            new_keys = edition.list_new_keys(overlap.keys)
            result = result.model_copy(update={**edition.count_rows(), "new_keys": new_keys})
        if not writes:
            return result
        staged = _build_staged_import(namespace, rows, options, overlap, sorter, mode, digest)
        staged.withdrawal_facts |= replaced_facts
        return _commit_import(job, rows, staged, result)


def _check_edition(
    namespace: NamespaceSession, edition: EditionComparison, overlap: OverlapAnalyzer, mode: ImportMode
) -> dict[FactName, int]:
    """Refuse a doubtful edition, and return the facts on which its sources have earlier claims."""
    source_names = {id: name for name in overlap.sources if (id := namespace.find_source_id(name))}
    earlier_claims = load_earlier_claims(namespace, source_names)
    edition.set_earlier_claims(earlier_claims, source_names)
    edition.check_edition(allow_older=mode.allow_older, allow_shrink=mode.allow_shrink)
    return {(claim.entity, claim.key): claim.fact_id for claim in earlier_claims}


def _create_number_normalizer(
    namespace: NamespaceSession, table: Table, options: ImportOptions
) -> NumberNormalizer:
    """Create a number normalizer that skips exports, and keys whose schema treats 1,2 or 3.4 as text."""
    value_indexes, key_index = options.get_value_indexes(table)
    verbatim_keys = {
        normalize_heading(key)
        for key, schema in load_schemas(namespace).items()
        if schema.exact or schema.dates or schema.split in (",", ".", " ")
    }
    key_by_heading = {
        table.headings[table.column_indexes[heading]]: key for key, heading in options.column.items()
    }

    def is_verbatim(name: str) -> bool:
        return (
            normalize_heading((key_index is None and options.key) or key_by_heading.get(name, name))
            in verbatim_keys
        )

    # Without a locale, `FormatConverter` infers the formats of a wide table.
    is_inferred = options.entity_column is not None and options.locale is None
    return NumberNormalizer(
        table,
        options.locale,
        [] if is_inferred or FORMAT_COLUMN in table.columns else value_indexes,
        key_index,
        is_verbatim,
    )


def _read_claims(namespace: NamespaceSession, rows: RowReader) -> Iterable[ClaimBatch]:
    if rows.options.rulings:
        return iter_claim_batches(read_rulings(namespace, rows, rows.options))
    if rows.is_archive:
        return read_long_claims(rows, is_restore=not namespace.has_more_facts_than(0))
    if rows.options.entity_column is None:
        return rows.detect_placeholders(read_long_claims(rows))
    converter = FormatConverter(rows, load_schemas(namespace), partial(load_value_sample, namespace))
    return read_wide_claims(rows, list_names(namespace, KEY), converter)


def _build_staged_import(
    namespace: NamespaceSession,
    rows: RowReader,
    options: ImportOptions,
    overlap: OverlapAnalyzer,
    sorter: ExternalSorter,
    mode: ImportMode,
    digest: str,
) -> StagedImport:
    placeholder_claims = find_placeholder_claims(namespace, rows.missing_cells, rows.missing)
    keys = () if options.rulings or rows.is_archive else rows.keys or overlap.keys
    import_record = imports.ImportRecord(
        number=0,
        name=rows.table.name,
        digest=digest,
        at=rows.now,
        source=options.source and fold_case(options.source),
        options=get_reusable_options(options),
        entity_heading=rows.entity_heading,
        keys=list(keys)[: limits.COLUMNS],
        replaced=mode.replace,
    )
    return StagedImport(
        *(overlap, sorter, import_record, mode.copies, rows.settings, rows.is_archive, options.rulings),
        placeholder_claim_ids=list(placeholder_claims),
        withdrawal_facts=dict(placeholder_claims.values()),
    )


def _commit_import(
    job: Job, rows: RowReader, staged: StagedImport, validation_result: ImportResult
) -> ImportResult:
    namespace, is_wide, is_replacement = (
        job.namespace,
        rows.options.entity_column is not None,
        staged.import_record.replaced,
    )
    keys = staged.overlap.keys
    emptied_keys = (
        sorted({key for _, key in staged.withdrawal_facts}.difference(keys)) if is_replacement else []
    )
    previous_values = load_believed_values(namespace) if is_replacement else None
    import_record, state, reconciliation, request_warnings, has_learned = add_claims(job, staged)
    job.release_lock()
    warnings = [
        *validation_result.warnings,
        *request_warnings,
        *state.iter_warnings(report_repeats=not (is_wide or rows.is_archive)),
    ]
    if emptied_keys:
        warnings.append(
            f"The file has no values for {quote_names(emptied_keys)}, so all of its source's claims there "
            "are withdrawn."
        )
    # These checks scan the whole namespace, so skip them for a small import into a large one.
    may_scan = has_learned or job.is_namespace_small()
    if (
        may_scan
        and is_wide
        and not is_replacement
        and (unmentioned_count := state.count_unmentioned_claims(namespace, keys))
    ):
        warnings.append(
            Message(
                f"Its source still has {format_count(unmentioned_count, 'earlier claim')} in these columns "
                "that this file does not make. If the file is a complete new version, import it with ",
                Parameter("replace", True),
                ".",
            )
        )
    if may_scan and not (state.restoring or rows.options.rulings):
        warnings += generate_import_hints(namespace, state.last_old_claim, suggest=has_learned)
    changes = [] if previous_values is None else find_changed_beliefs(namespace, previous_values)
    return validation_result.model_copy(
        update={
            name: getattr(import_record, name) for name in ("number", "claims", "duplicates", "withdrawn")
        }
        | {
            "warnings": warnings,
            "reconciliation": reconciliation,
            "changes": omit_new_keys(changes, validation_result.new_keys),
        }
    )


def _iter_outdated_warnings(
    namespace: NamespaceSession, options: ImportOptions, digest: str
) -> Iterator[str]:
    """Yield a warning if the source has a newer import with the same options as the skipped file."""
    source_imports = imports.load_source_imports(namespace, options.source) if options.source else []
    matching_imports = [
        import_record
        for import_record in source_imports
        if import_record.options == get_reusable_options(options)
    ]
    if matching_imports and matching_imports[-1].digest != digest:
        yield (
            Message(
                f"After this file, {quote_value(options.source)} had import {matching_imports[-1].number}, "
                "whose values still stand. To make this file's values current, import it with ",
                Parameter("replace", True),
                ".",
            )
        )


def _compute_import_digest(table: Table, options: ImportOptions) -> str:
    """Hash the table and its options. The digest is stored, so it must remain stable.

    Default options are omitted, so that adding an option changes no existing digest.
    """
    overrides = options.get_overrides()
    if options.source:
        overrides["source"] = fold_case(options.source)
    if options.missing:
        overrides["missing"] = sorted(options.missing)
    return sha256(json.dumps([table.digest, overrides], sort_keys=True).encode()).hexdigest()
