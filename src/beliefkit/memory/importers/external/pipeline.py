"""Import each user's memories into that user's namespace, in a single transaction."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, closing
from typing import Protocol

from beliefkit.api.results import ImportResult, Reconciliation
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.importers.claim_batch import iter_claim_batches
from beliefkit.memory.importers.external.extraction import NoteExtractor
from beliefkit.memory.importers.external.reader import ParsedFile, Partition
from beliefkit.memory.importers.external_sort import ExternalSorter
from beliefkit.memory.importers.overlap import OverlapAnalyzer
from beliefkit.memory.importers.pipeline import ImportMode
from beliefkit.memory.importers.staging import StagedImport, add_claims
from beliefkit.memory.jobs.runner import Job
from beliefkit.memory.repository import imports


class OpenJobs(Protocol):
    def __call__(self, names: Sequence[str], *, write: bool) -> AbstractContextManager[Iterable[Job]]:
        """Open a job for each namespace in `names`, lazily and in one transaction."""


_MAX_WARNINGS = 20


def import_external(
    open_jobs: OpenJobs, parsed_file: ParsedFile, mode: ImportMode, extractor: NoteExtractor | None
) -> ImportResult:
    """Import `parsed_file`. A dry run calls no model, so it counts each sentence as one claim."""
    if mode.replace:
        raise InvalidInput(
            Message(
                "A file imported with ",
                Parameter("format"),
                " only adds claims, so it does not accept ",
                Parameter("replace", True),
                ". Undo the earlier import instead.",
            )
        )
    partitions, warnings = parsed_file.partitions, list(parsed_file.warnings)
    if extractor:
        partitions = {
            name: partition._replace(digest=extractor.derive_digest(partition.digest))
            for name, partition in partitions.items()
        }
    with open_jobs(list(partitions), write=False) as jobs:
        new_partitions = {
            name: partition
            for (name, partition), job in zip(partitions.items(), jobs, strict=True)
            if _is_new(job, partition, mode)
        }
    if mode.dry_run or not new_partitions:
        counts = {
            name: ImportResult(claims=len(partition.claims)) for name, partition in new_partitions.items()
        }
        return _merge_results(counts, warnings, partitions).model_copy(update={"dry_run": mode.dry_run})
    if extractor:
        new_partitions = {
            name: partition._replace(claims=extractor.extract_claims(name, partition.claims))
            for name, partition in new_partitions.items()
        }
        warnings += extractor.iter_warnings()
    with open_jobs(list(new_partitions), write=True) as jobs:
        results = {
            name: _import_partition(job, parsed_file.name, partition, mode)
            for (name, partition), job in zip(new_partitions.items(), jobs, strict=True)
            if _is_new(job, partition, mode)
        }
    return _merge_results(results, warnings, partitions)


def _is_new(job: Job, partition: Partition, mode: ImportMode) -> bool:
    return mode.again or not imports.is_imported(job.namespace, partition.digest)


def _import_partition(job: Job, file_name: str, partition: Partition, mode: ImportMode) -> ImportResult:
    overlap = OverlapAnalyzer(job.namespace)
    import_record = imports.ImportRecord(
        number=0, digest=partition.digest, source=None, name=file_name, at=job.namespace.now
    )
    with closing(ExternalSorter()) as sorter:
        for batch in overlap.analyze_batches(iter_claim_batches(partition.claims)):
            sorter.add_batch(batch)
        warnings = list(overlap.iter_warnings())
        outcome = add_claims(job, StagedImport(overlap, sorter, import_record, mode.copies))
    return ImportResult(
        claims=outcome.import_record.claims,
        duplicates=outcome.import_record.duplicates,
        number=outcome.import_record.number,
        warnings=[*warnings, *outcome.warnings],
        reconciliation=outcome.reconciliation,
    )


def _merge_results(
    results: dict[str, ImportResult], warnings: list[str], partitions: dict[str, Partition]
) -> ImportResult:
    all_results = results.values()
    warnings += [
        Message(f"In {quote_value(name)}: ", warning) if len(partitions) > 1 else warning
        for name, result in results.items()
        for warning in result.warnings
    ]
    if len(warnings) > _MAX_WARNINGS:
        warnings[_MAX_WARNINGS:] = [f"And {len(warnings) - _MAX_WARNINGS:,} more warnings."]
    reconciliations = [result.reconciliation for result in all_results if result.reconciliation]
    total = Reconciliation(
        facts=sum(summary.facts for summary in reconciliations),
        changed=sum(summary.changed for summary in reconciliations),
        contested=sum(summary.contested for summary in reconciliations),
        copy_groups=[group for summary in reconciliations for group in summary.copy_groups],
        confusion_keys=sorted({key for summary in reconciliations for key in summary.confusion_keys}),
    )
    skipped_count = sum(
        len(partition.claims) for name, partition in partitions.items() if results and name not in results
    )
    return ImportResult(
        claims=sum(result.claims for result in all_results),
        duplicates=sum(result.duplicates for result in all_results) + skipped_count,
        already_imported=not results,
        warnings=warnings,
        reconciliation=total if reconciliations else None,
        number=next(iter(all_results)).number if len(results) == 1 else None,
        namespaces={name: result.claims for name, result in results.items()},
    )
