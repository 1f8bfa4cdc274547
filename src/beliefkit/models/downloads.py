"""Print download progress as lines on stderr, because the Hub's progress bar is hidden in pipes."""

import sys
from typing import Any

from tqdm import tqdm  # type: ignore[import-untyped]

_PROGRESS_INTERVAL_SECONDS = 5.0


def create_progress_class(source: str) -> type:
    """Return the `tqdm_class` that reports download progress for the model `source`."""

    class LineProgress(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            self._last_line = ""
            counts_bytes = options.get("unit") == "B"
            super().__init__(
                **options
                | {"disable": not counts_bytes, "mininterval": _PROGRESS_INTERVAL_SECONDS, "miniters": 1}
            )

        def display(self, *_: Any, **__: Any) -> None:
            if not self.total:
                return
            line = f"Downloading {source}: {self.n / self.total:.0%} of {self.total / 1e6:,.0f} MB"
            if line != self._last_line:
                print(line, file=sys.stderr, flush=True)
            self._last_line = line

    return LineProgress
