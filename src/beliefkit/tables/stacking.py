"""Join two-row headings: `Population` above `2020` becomes `Population 2020`."""

from collections.abc import Sequence
from itertools import zip_longest

Spans = Sequence[range]
"""The column range of each merged cell in a row that spans several columns."""


def collect_spanned_columns(spans: Spans, width: int) -> set[int]:
    """Return the column indexes below `width` that lie in any span, visiting each index once."""
    columns, max_stop = set[int](), 0
    for span in sorted(spans, key=lambda span: span.start):
        columns.update(range(max(span.start, max_stop), min(span.stop, width)))
        max_stop = max(max_stop, span.stop)
    return columns


def has_group_headings(upper: list[str], lower: list[str], spans: Spans) -> bool:
    """Return whether the merged cells in `upper` are group headings, not a title or a wide heading.

    With group headings, the first column is in no group and has its heading in only one row.
    """
    pairs = [(a.strip(), b.strip()) for a, b in zip_longest(upper, lower, fillvalue="")]
    first_index = next(index for index, pair in enumerate(pairs) if any(pair))
    if all(pairs[first_index]) or any(first_index in span for span in spans):
        return False
    groups = (pairs[span.start : span.stop] for span in spans)
    return any(group and group[0][0] and sum(bool(below) for _, below in group) > 1 for group in groups)


def join_headings(upper: list[str], lower: list[str], spans: Spans) -> list[str]:
    """Join two header rows. Without merged cells, as in CSV, an upper heading extends to the next one."""
    headings, group, merged_columns = [], "", collect_spanned_columns(spans, max(len(upper), len(lower)))
    for index, (above, below) in enumerate(zip_longest(upper, lower, fillvalue="")):
        above, below = above.strip(), below.strip()
        if above or (spans and index not in merged_columns):
            group = above
        parts = (group, below) if below else (above,)
        headings.append(" ".join(dict.fromkeys(filter(None, parts))))
        if above and not below:
            group = ""
    return headings
