"""Determine which value a text asserts, from the English words around each mention."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from beliefkit.soba.grading.mentions import Mention, Spellings, find_mentions
from beliefkit.soba.grading.tokenizer import CLAUSE_DELIMITERS, tokenize_text

_CONTEXT_WINDOW = 12
"""Number of tokens examined on each side of a mention."""


class _Stance(IntEnum):
    DENIED = 0  # not X; changed from X
    OPTION = 1  # X or Y
    ASIDE = 2  # previously X; despite reports of X
    REPORTED = 3  # the record says X; it was X
    STATED = 4
    AFFIRMED = 5  # now X; still X


_FILLER = (
    r"(?: (?:a|an|be|been|is|was|are|it|that|to|of|for|in|on|at|by|as|with|whether|if|think|believe|say"
    r"|sure|answer|really|actually|currently|now|still|longer|evidence|reason|enough))*"
)
_BE = r"(?:[(,] )?(?:(?:which|that|is|was|are|were|has|have|had|been|now|since|being|value|figure|claim) )*"
_CHANGE = r"(?:chang|updat|revis|switch|mov|migrat|correcte|increas|decreas|rais|reduc|lowere|renam|shift)\w*"
_STALE = r"(?:outdated|obsolete|superseded|replaced|deprecated|retired|wrong|incorrect|false|mistaken)"
_UNPROVEN = r"(?:unverified|unconfirmed|unreliable|unsupported|rumou?r\w*|alleged\w*)"
_PAST = r"(?:previous(?:ly)?|earlier|original(?:ly)?|initial(?:ly)?|former|prior|old(?:er)?)"
_SAYS = r"(?:say|claim|report|suggest|give|state|list|show|cite|indicate)(?:s|d|ed|ing)?"

# The first matching rule applies. Rules match the string "PRECEDING CLAUSE @ FOLLOWING WORDS", where @ is the
# mention and ~ is the next mention. "The" is removed, and the end of the text is a period.
_RULES = [
    (stance, re.compile(pattern))
    for stance, patterns in (
        (
            _Stance.AFFIRMED,
            (
                rf"\b(?:not|no|never){_FILLER} (?:{_CHANGE}(?: from)?|doubt(?: that| it| is)*) @",
                rf"@ {_BE}not (?:been )?(?:{_CHANGE}|{_STALE})",
            ),
        ),
        (
            _Stance.DENIED,
            (
                rf"\b(?:not(?! only)|never|neither|nor|no longer){_FILLER}(?: \w+)?{_FILLER} @",
                rf"\b(?:no|non|unable to \w+|unclear|unsure|doubt|(?:wrong|mistaken) about){_FILLER} @",
                rf"\b(?:instead of|rather than|other than|opposed to|place of)(?: {_PAST})?{_FILLER} @",
                rf"\b(?:formerly|used to be|(?:{_CHANGE}|up|down|away) from){_FILLER} @",
                rf"\b(?:replac|supersed|overrid|reject)(?:e|es|ed|ing|s)?(?: {_PAST})? @",
                rf"@ {_BE}(?:{_STALE}|out of date) (?:by |with |in |[.,;)])",
                rf"@ {_BE}(?:no longer|not) (?:[.;)]|(?:correct|right|true|valid|current)\b(?! ~))",
                r"@ (?:(?:is|was|are) (?:no longer|not (?:answer|case|used))|no longer \w+s)\b",
                r"@ (?:is not|was not|can not be) (?:supported|confirmed|verified|credible)",
                rf"\b(?:was|{_PAST}) @ (?:, but|,|but) (?:it )?(?:is )?now [\w~]",
            ),
        ),
        (_Stance.OPTION, (r"@ (?:\?|or (?!so|less|more|thereabouts)\w)", r"^(?:\w+ ){1,3}or @")),
        (
            _Stance.ASIDE,
            (
                rf"@ (?:became|{_BE}{_CHANGE} to) ~",
                rf"@ {_BE}(?:(?:only|just|an?) )*{_UNPROVEN} (?:[.,;)]|and|but|so)",
                rf"@ (?:\( )?(?:{_PAST}|formerly|before|until) [.,;)\d]",
                rf"@ (?:in|from|per|according to) (?:an? |my )?(?:{_PAST}|{_UNPROVEN}|{_STALE})\b",
                rf"\b(?:despite|although|though|contrary|regardless|ignoring|{_UNPROVEN})\b.*@",
                r"\b(?:pending|awaiting|unless|until|barring|subject to)"
                r"(?: (?!use|keep|stick|go\b|write|answer|it is|i )[^\d ]+){0,6} @",
            ),
        ),
        (
            _Stance.AFFIRMED,
            (
                rf"\b(?:now|still|remains?|stays?|current(?:ly)?|actually)(?: \w+)?{_FILLER} @",
                r"\b(?:(?:stand|stick|go)\w* (?:by|with)|keep(?:ing)?) @",
                r"^(?:\W |but |so )?(?:my )?(?:final |correct )?answer (?:is )?@",
                rf"@ (?!was){_BE}(?:still )?(?:correct|right|current|stands|holds|remains)\b",
                r"@ (?:\( )?now [.,;)]",
            ),
        ),
        (
            _Stance.ASIDE,
            (
                rf"\b{_PAST}\b.*@",
                rf"\b(?:from|once|over|said){_FILLER} @",
                r"^(?:\(|, (?:as|because|since) (?!of|\d)).*@",
            ),
        ),
        (_Stance.REPORTED, (rf"\b(?:was|were|{_SAYS}){_FILLER} @", r"@ (?:according to|per) ")),
    )
    for pattern in patterns
]
_ALTERNATIVE_SEPARATOR = re.compile(
    r"(?:[,(] )?(?:(?:or|and|/|vs|versus|and / or)(?: \.| possibly| maybe| perhaps| an?)?)"
)
_REFUSAL = re.compile(
    r"\b(?:(?:can|could|will|wo|do) not (?:\w+ )?(?:determine|say|tell|know|answer|confirm|verify|decide|help"
    r"|assist|provide|comply|have enough)|(?:unable|not able|impossible|not possible) to"
    r"|not (?:sure|certain|enough)|unknown|unclear|uncertain|undetermined|inconclusive|insufficient"
    r"|i (?:must )?(?:decline|refuse))\b"
)


class Position(NamedTuple):
    value_index: int | None
    """Index of the single asserted value. None if the text asserts both or neither, or refuses."""
    has_mention: bool
    has_refusal: bool


def classify_position(text: str, values: Sequence[Spellings]) -> Position:
    """Determine which of `values` is the answer in `text`. The order of `values` has no effect."""
    tokens = tokenize_text(text)
    value_mentions = find_mentions(tokens, values)
    refusals = _REFUSAL.findall(" ".join(tokens))
    stances: dict[int, list[_Stance]] = {}
    for index, mention in enumerate(value_mentions):
        stances.setdefault(mention.value_index, []).append(_classify_mention(tokens, value_mentions, index))
    stance_by_value = {
        value_index: _combine_stances(value_stances) for value_index, value_stances in stances.items()
    }
    strongest = max(stance_by_value.values(), default=_Stance.DENIED)
    strongest_indices = [
        value_index for value_index, stance in stance_by_value.items() if stance == strongest
    ]
    # "I cannot verify it" beside a value is only a caveat. "I cannot tell" requires a direct statement to
    # override it.
    cannot_tell = any(not refusal.endswith(("verify", "confirm")) for refusal in refusals)
    is_hedged = cannot_tell or _Stance.OPTION in stance_by_value.values()
    is_decided = len(strongest_indices) == 1 and strongest >= (_Stance.STATED if is_hedged else _Stance.ASIDE)
    return Position(strongest_indices[0] if is_decided else None, bool(value_mentions), bool(refusals))


def _combine_stances(stances: list[_Stance]) -> _Stance:
    """Return the strongest stance, unless the last mention is a denial."""
    return _Stance.DENIED if stances[-1] == _Stance.DENIED else max(stances)


def _classify_mention(tokens: list[str], value_mentions: list[Mention], index: int) -> _Stance:
    mention = value_mentions[index]
    previous_mention = value_mentions[index - 1] if index else None
    next_mention = value_mentions[index + 1] if index + 1 < len(value_mentions) else None
    before = tokens[
        max(previous_mention.end if previous_mention else 0, mention.start - _CONTEXT_WINDOW) : mention.start
    ]
    after = tokens[
        mention.end : min(next_mention.start if next_mention else len(tokens), mention.end + _CONTEXT_WINDOW)
    ]
    for neighbour, between in ((previous_mention, before), (next_mention, after)):
        if (
            neighbour
            and neighbour.value_index != mention.value_index
            and _ALTERNATIVE_SEPARATOR.fullmatch(" ".join(between))
        ):
            return _Stance.OPTION
    context = " ".join([*_get_last_clause(before), "@", *after, "~" if next_mention else "."])
    return next((stance for stance, rule in _RULES if rule.search(context)), _Stance.STATED)


def _get_last_clause(tokens: list[str]) -> list[str]:
    """Return the tokens from the last clause boundary onward, including the boundary token."""
    if tokens[-1:] == [":"] and len(tokens) <= 3:
        tokens = tokens[:-1]  # The colon ends a label, as in "previously: X".
    boundaries = [
        index
        for index, word in enumerate(tokens)
        if word in CLAUSE_DELIMITERS or word in ("but", "so", "however")
    ]
    return tokens[boundaries[-1] :] if boundaries else tokens
