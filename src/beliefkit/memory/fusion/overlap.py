"""Report how many rows and columns each source shares with the others."""

import numpy as np

from beliefkit.common.formatting import format_count
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.fusion.grid import Grid
from beliefkit.memory.fusion.messages import StageMessages


def describe_overlap(grid: Grid, messages: StageMessages) -> None:
    """Describe each source's overlap with the others, and warn about those with none."""
    if len(grid.sources) < 2:
        return
    has_row = np.zeros((len(grid.sources), len(grid.entities)), np.bool_)
    has_key = np.zeros((len(grid.sources), len(grid.columns)), np.bool_)
    for key_index, column in enumerate(grid.columns.values()):
        for block in column.blocks:
            has_row[block.source, block.entities] = has_key[block.source, key_index] = True
    counts = [
        mask.sum(axis=1).tolist()
        for presence in (has_row, has_key)
        for mask in (presence, presence & (presence.sum(axis=0) > 1))
    ]
    for source, row_count, shared_row_count, key_count, shared_key_count in zip(
        grid.sources, *counts, strict=True
    ):
        sentence = (
            f"{source}: {shared_row_count:,} of {format_count(row_count, 'row')} and "
            f"{shared_key_count:,} of {format_count(key_count, 'column')} are also in another "
            "source."
        )
        messages.assumptions.append(sentence)
        if not (shared_row_count and shared_key_count):
            suggested_option = (
                Parameter("on") if not shared_row_count else Parameter("column", {"KEY": "HEADING"})
            )
            messages.warnings.append(
                Message(
                    f"{sentence} So none of its values was compared. Align it with ",
                    suggested_option,
                    " or ",
                    Parameter("match", True),
                    ".",
                )
            )
