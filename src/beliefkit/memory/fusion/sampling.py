"""Select a bounded sample of entities, which is the same however the tables are partitioned."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from beliefkit.common.unicode import ACCENTS, normalize_unicode
from beliefkit.memory.learning.votes import BoolArray, IntArray

SAMPLE_SIZE = 10_000
"""The number of entities to infer and learn from. It gives a source's error rate to within one point."""
_IGNORED_BYTES = bytes(code for code in range(1, 128) if not chr(code).isalnum()) + b"0"


def hash_names(names: Sequence[str]) -> IntArray:
    """Return a hash of each name that is the same in every process, and for every spelling of a key.

    It ignores case, accents, punctuation and zeros, so 00123 and 123.0 have the hash of 123.
    """
    text = "\0".join(names)
    text = text.lower() if text.isascii() else ACCENTS.sub("", normalize_unicode("NFKD", text).casefold())
    parts = text.encode(errors="replace").translate(None, _IGNORED_BYTES).split(b"\0")
    return np.fromiter(map(crc32, parts), np.int64, len(names))


def select_sample(hashes: IntArray, share: float = 1) -> BoolArray | None:
    """Return the mask of the `share * SAMPLE_SIZE` lowest `hashes`, or None if all fit in a sample."""
    if len(hashes) <= SAMPLE_SIZE:
        return None
    index = int(share * SAMPLE_SIZE) - 1
    return np.asarray(hashes <= np.partition(hashes, index)[index])
