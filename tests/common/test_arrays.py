"""The array routines agree with NumPy's, on both sides of their size and range thresholds."""

import numpy as np
import pytest

from beliefkit.common import arrays


@pytest.fixture(params=[0, 1, 50, 3_000])
def row_count(request):
    return request.param


@pytest.fixture(params=[(0, 1), (0, 7), (-40, 40), (0, 2**31 - 1), (-(2**63), 2**63 - 1)], ids=str)
def numbers(request, row_count):
    low, high = request.param
    dtype = np.int32 if high < 2**31 else np.int64
    rng = np.random.default_rng(0)
    return rng.choice(rng.integers(low, high, row_count + 1, dtype), row_count)


def test_distinct_numbers_match_numpy(numbers):
    expected = [part.tolist() for part in np.unique(numbers, return_index=True, return_inverse=True)]
    assert [part.tolist() for part in arrays.find_distinct(numbers)] == expected
    assert arrays.sort_unique(numbers).tolist() == expected[0]
    assert arrays.rank_numbers(numbers).tolist() == expected[2]


def test_members_match_numpy(numbers):
    members = numbers[: len(numbers) // 3]
    assert arrays.find_members(numbers, members).tolist() == np.isin(numbers, members).tolist()


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.float64])
def test_row_order_matches_numpy(numbers, dtype):
    other = np.random.default_rng(1).integers(-120, 120, len(numbers)).astype(dtype)
    assert arrays.sort_rows(numbers, other).tolist() == np.lexsort((other, numbers)).tolist()
    assert arrays.sort_rows(other, numbers).tolist() == np.lexsort((numbers, other)).tolist()


def test_encoded_rows_reproduce_the_matrix(row_count):
    matrix = np.random.default_rng(0).integers(-1, 3, (row_count, 4), np.int8)
    representatives, labels = arrays.encode_rows(matrix)
    assert matrix[representatives][labels].tolist() == matrix.tolist()
    assert len(representatives) == len(set(map(tuple, matrix.tolist())))
