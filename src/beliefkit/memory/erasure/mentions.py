"""Find occurrences of a name or value in other text, as whole words in any script."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from beliefkit.memory.core.tokenizer import UNSPACED_CHARACTERS, strip_accents

_MAX_TEXT_LENGTH = 1_000
_SEPARATORS = re.compile(r"[\s_-]+")
_WORD = re.compile(r"[^\W_]+")
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED_CHARACTERS}]")
_NUMBER_CONTINUATION = re.compile(r"\d[.,:/_-]\d")
_COMMON_VALUE = re.compile(r"(?i)[-+]?\d{1,3}(?:[.,]\d{1,2})?|true|false|yes|no|none|unknown")


def is_identifying(text: str) -> bool:
    """Return False for a small number or a yes/no word, which unrelated facts share by coincidence."""
    return not _COMMON_VALUE.fullmatch(text.strip())


class Mentions:
    """A matcher for any of `texts`, ignoring case, accents and the kind of word separator.

    Args:
        texts: The names or values to find.
        longer_names: Other names that contain one of `texts`. An occurrence inside one is not a mention.
    """

    def __init__(self, texts: Iterable[str], longer_names: Iterable[str] = ()) -> None:
        distinct_texts = {text for text in texts if text.strip()}
        self.texts = sorted(text for text in distinct_texts if len(text) <= _MAX_TEXT_LENGTH)
        self.skipped_count = len(distinct_texts) - len(self.texts)
        """The number of `texts` that are too long to be searched for."""
        self._longest_words = {
            max(_WORD.findall(strip_accents(text)), key=len, default="") for text in self.texts
        }
        self._patterns = list(filter(None, map(_compile_pattern, self.texts)))
        self._longer_patterns = list(filter(None, map(_compile_pattern, longer_names)))

    def __call__(self, text: str | None) -> bool:
        """Return whether the sentence `text` has a mention.

        Scripts such as Han do not mark word boundaries, so there any occurrence counts.
        """
        return any(True for _ in self._iter_matches(text))

    def may_occur_in(self, text: str) -> bool:
        """Return False only if `text`, which may be undecoded JSON, has no mention. This test is faster."""
        return any(map(strip_accents(text).__contains__, self._longest_words))

    def is_delimited_in(self, name: str | None) -> bool:
        """Return whether `name` has a mention with visible boundaries, so that 王明 does not match 王明华."""
        return any(not any(map(_is_same_script, _get_edges(match))) for match in self._iter_matches(name))

    def _iter_matches(self, text: str | None) -> Iterator[re.Match[str]]:
        if not (text and self._patterns):
            return
        folded_text = strip_accents(text)
        for pattern in self._longer_patterns:
            folded_text = pattern.sub("|", folded_text)
        for pattern in self._patterns:
            position = 0
            while match := pattern.search(folded_text, position):
                if not (any(map(_is_inside_word, _get_edges(match))) or _is_inside_number(match)):
                    yield match
                position = match.start() + 1


def _compile_pattern(text: str) -> re.Pattern[str] | None:
    words = [word for word in _SEPARATORS.split(strip_accents(text)) if word]
    return re.compile(r"[\s_-]++".join(map(re.escape, words))) if words else None


def _get_edges(match: re.Match[str]) -> list[str]:
    """Return the character pairs that straddle the start and the end of `match`."""
    return [match.string[index - 1 : index + 1] for index in match.span() if 0 < index < len(match.string)]


def _is_inside_word(edge: str) -> bool:
    return all(unicodedata.category(character)[0] in "LMN" for character in edge) and not (
        _UNSPACED_CHARACTER.search(edge)
    )


def _is_inside_number(match: re.Match[str]) -> bool:
    """Return whether `match` is only a part of a number such as 3.42 or 42-7."""
    starts = (match.start() - 2, match.end() - 1)
    return any(start >= 0 and _NUMBER_CONTINUATION.match(match.string, start) for start in starts)


def _is_same_script(edge: str) -> bool:
    first_script, second_script = (unicodedata.name(character, "").partition(" ")[0] for character in edge)
    return first_script == second_script and bool(_UNSPACED_CHARACTER.search(edge))
