"""Requests that need direct access to the database. Only `Store` has these methods."""

from dataclasses import KW_ONLY

from beliefkit.api.requests.base import FilePath, Request, TimeInput
from beliefkit.api.results import Backup, Checked, JournalEntry, Stats


class BackupRequest(Request[Backup]):
    """Save a consistent snapshot of the whole database, without blocking writers.

    Args:
        file: The path to write. It is replaced atomically.

    Returns:
        The numbers of namespaces, facts, claims and tokens saved.

    Raises:
        StorageError: The database cannot be read, or `file` cannot be written.
    """

    file: FilePath


class RestoreRequest(Request[Backup]):
    """Restore a backup into this database, which must be empty: either all of it or nothing.

    A backup of SQLite can be restored to PostgreSQL, and the reverse.

    Args:
        file: The path of a file that `backup` wrote.

    Returns:
        The numbers of namespaces, facts, claims and tokens restored.

    Raises:
        InvalidInput: `file` is missing or damaged, or the database is not empty.
    """

    file: FilePath


class CheckRequest(Request[Checked]):
    """Verify the database file, and that every namespace's derived data matches its claims and verdicts.

    Args:
        rebuild: Also repair the derived data.

    Returns:
        Whether the database is consistent, and the problems found.

    Raises:
        StorageError: The database cannot be read, or with `rebuild` written.
    """

    _: KW_ONLY
    rebuild: bool = False


class StatsRequest(Request[Stats]):
    """Measure the contents of the whole database.

    Returns:
        The size of each namespace, and the largest facts.

    Raises:
        StorageError: The database cannot be read.
    """


class JournalRequest(Request[list[JournalEntry]]):
    """List who made each of the namespace's rulings, erasures and changes of trust or ownership.

    Args:
        since: Return only entries from this time on.

    Returns:
        The entries, oldest first.

    Raises:
        InvalidInput: `since` is not a time.
    """

    _: KW_ONLY
    since: TimeInput | None = None
