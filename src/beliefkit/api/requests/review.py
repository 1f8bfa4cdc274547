"""Requests that list the beliefs and sources that a person should review."""

from dataclasses import KW_ONLY
from typing import TextIO

from beliefkit.api.requests.base import FilePath, Request
from beliefkit.api.results import Audit, KeyCount, QueuedBelief


class ReviewRequest(Request[list[QueuedBelief]]):
    """List the contested beliefs, starting with those where a ruling helps most.

    Args:
        disputed: Include every belief that any source disagrees with, not only the contested ones.
        key: Return only facts with this key.
        source: Return only facts on which this source has a standing claim.
        limit: The maximum number of beliefs. Defaults to all.
        offset: The number of beliefs to skip.
        sample: Instead, draw this many disputed facts that have no ruling, uniformly at random. Rulings on
            them calibrate probabilities, and let `audit` estimate the share of beliefs that are right. It
            cannot be combined with `source`, `limit` or `offset`.
        seed: The random seed of `sample`. The same seed draws the same facts until they are ruled on.
        out: A path or text file to which to also write a review sheet: a workbook for a ".xlsx" path, and
            CSV by default. Import the completed sheet with `import_claims(..., rulings=True)`.

    Returns:
        The beliefs, each with the `evidence_version` to pass to a ruling.

    Raises:
        InvalidInput: An argument is invalid, or `out` has an unsupported suffix.
    """

    _: KW_ONLY
    disputed: bool = False
    key: str | None = None
    source: str | None = None
    limit: int | None = None
    offset: int = 0
    sample: int | None = None
    seed: int = 0
    out: FilePath | TextIO | None = None


class ReviewCountsRequest(Request[list[KeyCount]]):
    """Count, for each key, the beliefs that `review` lists.

    Args:
        disputed: Include every belief that any source disagrees with, not only the contested ones.
        key: Count only facts with this key.
        source: Count only facts on which this source has a standing claim.

    Returns:
        One count per key, largest first.

    Raises:
        InvalidInput: `key` or `source` is not a valid name.
    """

    _: KW_ONLY
    disputed: bool = False
    key: str | None = None
    source: str | None = None


class AuditRequest(Request[Audit]):
    """Find the sources whose stated confidence is higher than their record justifies.

    Returns:
        Those sources, the beliefs that would change without them, and the share of disputed beliefs that
        are right, estimated from the rulings on the facts that `review(sample=...)` drew.

    Raises:
        StorageError: The database or server cannot be read.
    """
