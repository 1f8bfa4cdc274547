"""The correction that rulings on a random sample make to the probabilities of disputed beliefs.

The correction is added to the log odds of the belief. It is zero without rulings.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from pydantic_core import from_json

from beliefkit.memory.core.schema import hash_value_token

MAX_PATTERN_VOTES = 3
"""A pattern is the numbers of votes for and against a belief, each capped at this."""
PATTERN_COUNT = MAX_PATTERN_VOTES**2


class Observation(NamedTuple):
    """One sampled ruling."""

    key: str
    pattern: int
    probability: float
    """The uncalibrated probability that the belief has without its ruling."""
    is_upheld: bool


class KeyCalibration(NamedTuple):
    """The log odds of a belief increase by `offsets[pattern] + slope * log odds`."""

    slope: float
    offsets: Sequence[float]


class Calibration(NamedTuple):
    """A namespace's calibration. It is stored as a JSON array, in this order."""

    slope: float
    offsets: Sequence[float]
    key_offsets: Mapping[str, float]
    """Further offsets, by the hash of the key."""


@lru_cache(maxsize=1024)
def parse_key_calibration(calibration_json: str, key: str) -> KeyCalibration:
    slope, offsets, key_offsets = _parse_calibration(calibration_json)
    key_offset = key_offsets.get(hash_value_token(key), 0)
    return KeyCalibration(slope, [offset + key_offset for offset in offsets])


@lru_cache(maxsize=16)
def _parse_calibration(calibration_json: str) -> Calibration:
    return Calibration(*from_json(calibration_json))


def encode_pattern(supporting_count: int, opposing_count: int) -> int:
    """Return an index below `PATTERN_COUNT`. Both counts are at least 1."""
    row, column = (min(count, MAX_PATTERN_VOTES) - 1 for count in (supporting_count, opposing_count))
    return row * MAX_PATTERN_VOTES + column
