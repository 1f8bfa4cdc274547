"""Handlers that back up, restore, verify and measure the database."""

import logging
from dataclasses import replace
from pathlib import Path

from beliefkit.api.requests.maintenance import (
    BackupRequest,
    CheckRequest,
    JournalRequest,
    RestoreRequest,
    StatsRequest,
)
from beliefkit.api.results import Backup, Checked, JournalEntry, Stats
from beliefkit.common.atomic_files import open_atomic_file
from beliefkit.common.errors import InvalidInput
from beliefkit.memory.handlers.arguments import parse_optional_time
from beliefkit.memory.handlers.registry import StoreContext, register_handler
from beliefkit.memory.reads.listing import list_namespaces
from beliefkit.memory.repository.journal import load_journal_entries

logger = logging.getLogger(__name__)


@register_handler
def handle_backup(context: StoreContext, request: BackupRequest) -> Backup:
    from beliefkit.memory.maintenance.backup import write_backup

    with (
        open_atomic_file(Path(request.file), private=True) as file,
        context.database.transaction(write=False) as tx,
    ):
        return write_backup(tx, file)


@register_handler
def handle_restore(context: StoreContext, request: RestoreRequest) -> Backup:
    from beliefkit.memory.maintenance.backup import restore_backup

    path = Path(request.file)
    if not path.is_file():
        raise InvalidInput(f"There is no file {request.file}. Specify a file that backup wrote.")
    with path.open("rb") as file:
        return restore_backup(context.database, file)


@register_handler
def handle_check(context: StoreContext, request: CheckRequest) -> Checked:
    from beliefkit.memory.maintenance.integrity import check_integrity, rebuild_derived_data

    with context.database.transaction(write=False) as tx:
        if errors := tx.check_integrity():
            return Checked(ok=False, problems=[f"The file is damaged: {error}" for error in errors])
        names = list_namespaces(tx, "")
    problems, is_consistent = [], True
    for name in names:
        transactions = context.with_namespace(name).transactions
        if request.rebuild:
            with transactions.open_job() as job:
                found_problems = rebuild_derived_data(job)
            problems += [f"{name}: {problem}" for problem in found_problems]
            if not found_problems:
                continue
        with replace(transactions, refreshes=False)("read") as namespace:
            remaining_problems = check_integrity(namespace).problems
        prefix = "The rebuild did not repair this. " if request.rebuild else ""
        problems += [f"{name}: {prefix}{problem}" for problem in remaining_problems]
        is_consistent &= not remaining_problems
    if request.rebuild and context.database.exists():
        for notice in context.transactions.purge_deleted_data(is_requested=True):
            logger.warning("%s", notice)
    return Checked(ok=is_consistent, problems=problems)


@register_handler
def handle_stats(context: StoreContext, request: StatsRequest) -> Stats:
    from beliefkit.memory.maintenance.storage_statistics import compute_statistics

    with context.database.transaction(write=False) as tx:
        return compute_statistics(tx)


@register_handler
def handle_journal(context: StoreContext, request: JournalRequest) -> list[JournalEntry]:
    since = parse_optional_time(request.since)
    with context.transactions("read") as namespace:
        return load_journal_entries(namespace, since)
