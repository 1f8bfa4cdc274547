"""Open an uploaded workbook in a subprocess with a memory limit, before the server opens it.

A few kilobytes can expand to gigabytes, through empty cells, repeated cells or one shared string, and
the parser aborts the whole process when an allocation fails.
"""

import subprocess
import sys

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput
from beliefkit.tables.reader import WORKBOOK_SIGNATURES

_BASE_MEMORY_BYTES = 300_000_000
_TIMEOUT_SECONDS = 60
_OUT_OF_MEMORY_STATUS = 3
# The import reports a damaged file itself. A failed allocation in Rust aborts the subprocess.
_PROBE_SCRIPT = f"""
import io, os, resource, sys
sys.path[:] = sys.argv[2:]
from python_calamine import CalamineWorkbook
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[1]),) * 2)
try:
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
except MemoryError:
    os._exit({_OUT_OF_MEMORY_STATUS})
except BaseException:
    pass
"""


def check_workbook_memory(content: bytes) -> None:
    """Reject a workbook that exceeds the limits. Only Linux enforces them, so elsewhere this is a no-op."""
    if sys.platform != "linux" or not content.startswith(WORKBOOK_SIGNATURES):
        return
    max_bytes = _BASE_MEMORY_BYTES + limits.UNPACKING * len(content)
    command = [sys.executable, "-I", "-S", "-c", _PROBE_SCRIPT, str(max_bytes), *sys.path]
    try:
        process = subprocess.run(command, input=content, capture_output=True, timeout=_TIMEOUT_SECONDS)
        is_within_limits = process.returncode == 0
    except subprocess.TimeoutExpired:
        is_within_limits = False
    if not is_within_limits:
        raise InvalidInput(
            f"This workbook takes over {max_bytes // 10**6:,} MB or {_TIMEOUT_SECONDS} s to open. Delete "
            "any stray cells far from its table, or save the table as CSV."
        )
