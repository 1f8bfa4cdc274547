"""Remove recalled `<memory>` blocks from a message. They are the store's output, and never evidence."""

import re

from beliefkit.memory.context.renderer import BLOCK_FOOTER, BLOCK_HEADER

_OPENING_TAG, _PREAMBLE = BLOCK_HEADER.split("\n")
# A block escapes the tags in its lines, so a match starts at the last opening tag before its closing tag.
_CLOSED_BLOCK = re.compile(
    rf"{_OPENING_TAG}(?:(?!{_OPENING_TAG}).)*?{BLOCK_FOOTER}", re.DOTALL | re.IGNORECASE
)
_BLOCK_WITHOUT_END = re.compile(rf"(?:{_OPENING_TAG}\s*+)?{re.escape(_PREAMBLE)}(?:\s*+\[.*+)*+")


def remove_recalled_blocks(text: str) -> str:
    """Return `text` without its blocks, including those whose start or end was truncated.

    A lone tag, as in `#include <memory>`, is ordinary text.
    """
    *heads, tail = _BLOCK_WITHOUT_END.sub("\n", _CLOSED_BLOCK.sub("\n", text)).split(BLOCK_FOOTER)
    remainder = "\n".join([*map(_remove_trailing_block_lines, heads), tail])
    return text if remainder == text else remainder.strip()


def _remove_trailing_block_lines(text: str) -> str:
    lines = text.rstrip().splitlines()
    while lines and lines[-1].lstrip().startswith("["):
        lines.pop()
    return "\n".join(lines)
