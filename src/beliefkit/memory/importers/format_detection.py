"""Detect files exported by other memory products."""

import re
from contextlib import suppress

from beliefkit.common.errors import InvalidInput
from beliefkit.tables import TableInput, read_text

_PREFIX_LENGTH = 10_000
_FORMAT_SIGNATURES = {
    "mem0": r'"memory"\s*:.*"(hash|user_id|agent_id|run_id)"\s*:',
    "mcp-memory": r'"(entityType|relationType)"\s*:',
}


def detect_external_format(data: TableInput) -> str | None:
    """Return the probable format of a file that could not be read as a table, or None."""
    with suppress(InvalidInput):
        prefix = read_text(data).text[:_PREFIX_LENGTH]
        return next(
            (
                name
                for name, signature in _FORMAT_SIGNATURES.items()
                if re.search(signature, prefix, re.DOTALL)
            ),
            None,
        )
    return None
