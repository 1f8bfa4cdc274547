"""Tokenize text, normalizing numbers, units and dates to one canonical form."""

import re
from decimal import Context, Decimal

from beliefkit.common.unicode import normalize_unicode

_SMALL_CARDINALS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_ORDINALS = (
    "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBER_WORDS = {
    **{word: number for words in (_SMALL_CARDINALS, _ORDINALS) for number, word in enumerate(words.split())},
    **{word: 10 * tens for tens, word in enumerate(_TENS.split(), start=2)},
}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_UNIT_SPELLINGS = (
    "ns nanosecond, μs microsecond, ms msec millisecond, s sec second, min minute, h hr hour, day, wk week, "
    "month, yr year, nm nanometre nanometer, μm um micron micrometre micrometer, mm millimetre millimeter, "
    "cm centimetre centimeter, m metre meter, km kilometre kilometer, mi mile, ft foot feet, inch inches, "
    "μg ug mcg microgram, mg milligram, g gram, kg kilogram kilo, t tonne, lb pound, μl ul microlitre "
    "microliter, ml millilitre milliliter, l litre liter, byte, kb kilobyte, mb megabyte, gb gigabyte, "
    "tb terabyte, kib kibibyte, mib mebibyte, gib gibibyte, hz hertz, khz kilohertz, mhz megahertz, "
    "ghz gigahertz, w watt, kw kilowatt, mw megawatt, v volt, k kelvin, c celsius centigrade, f fahrenheit, "
    "degree deg, % percent pct"
)
_CANONICAL_UNITS = {
    spelling + plural: group.split()[0]
    for group in _UNIT_SPELLINGS.split(",")
    for spelling in group.split()
    for plural in ("", "s")
    if len(spelling) > 1 or not plural
}
UNITS = frozenset(_CANONICAL_UNITS.values())
CLAUSE_DELIMITERS = frozenset(".,;:!?()—\n")
"""Punctuation that ends a clause. Each character is a separate token."""

_MONTHS = "january february march april may june july august september october november december"
_CANONICAL_MONTHS = {name[:length]: name for name in _MONTHS.split() for length in (3, 4, None)}
_MONTH = "|".join(_CANONICAL_MONTHS)
_DATES = [
    re.compile(pattern)
    for pattern in (
        rf"\b(?P<day>\d\d?) (?:of )?(?P<month>{_MONTH})\b",
        rf"\b(?P<month>{_MONTH})\.? (?P<day>\d\d?)\b(?![.,]\d)",
        r"\b(?P<year>\d{4})-(?P<month>0[1-9]|1[0-2])-(?P<day>\d\d)\b",
    )
]
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[\u0300-\u036f]", ""),
        (r"[’‘]", "'"),
        (r"\b(?:can't|cannot)", "can not"),
        (r"n't\b", " not"),
        (r"(?<=\w)'s\b", ""),
        (r"\bper cent\b", "%"),
        (r"(?:°|\bdeg(?:rees?)?) ?(?=(?:c|f|celsius|centigrade|fahrenheit)\b)", " "),
        (r"°", " degree "),
        (r"−|\b(?:minus|negative) (?=\d)", "-"),
        (r" [-–] |--", " — "),
        (r"->|=>|→", " became "),
        (r"&", " and "),
        (r"(?<=\d)(?:st|nd|rd|th)\b", ""),
    )
]
_TOKEN = re.compile(
    r"\d++(?:\.\d++){2,}"  # a version
    r"|(?P<number>(?:(?<![\w%])-)?(?:\d{1,3}(?:[,' ]\d{3}(?!\d))++|\d++|(?<![\w.)])(?=\.\d))(?:\.\d++)?)"
    r"|[\u3040-\u9fff]"  # scripts written without spaces
    r"|[^\W\d_\u3040-\u9fff]++(?:\+\+?|#)?"
    r"|[.,;:!?()—\n%/]"
)
_DECIMAL_CONTEXT = Context(prec=100)


def tokenize_text(text: str) -> list[str]:
    """Tokenize `text`, dropping case, accents and "the". "Twelve hundred metres" becomes 1200, m."""
    text = normalize_unicode("NFKD", text).casefold()
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    for pattern in _DATES:
        text = pattern.sub(_format_day_first, text)
    raw_tokens = [
        _format_decimal(Decimal(re.sub("[,' ]", "", word[0]))) if word["number"] else word[0]
        for word in _TOKEN.finditer(text)
    ]
    tokens: list[str] = []
    position = 0
    while position < len(raw_tokens):
        word = raw_tokens[position]
        if tokens and is_number(tokens[-1]) and word in _CANONICAL_UNITS:
            word, position = _CANONICAL_UNITS[word], position + 1
        elif word in _NUMBER_WORDS or word in _SCALES or is_number(word):
            word, position = _parse_number(raw_tokens, position)
        else:
            position += 1
        if word != "the":
            tokens.append(word)
    return tokens


def is_number(word: str) -> bool:
    return word[-1].isdecimal() and word.count(".") < 2


def _format_day_first(date: re.Match[str]) -> str:
    month = _CANONICAL_MONTHS.get(date["month"]) or _MONTHS.split()[int(date["month"]) - 1]
    return f"{date['day']} {month} {date.groupdict().get('year', '')}"


def _parse_number(tokens: list[str], start: int) -> tuple[str, int]:
    """Parse the longest number at `start`, in digits, words or both. Return it and its end index."""
    first = tokens[start]
    total = Decimal(0)
    group = Decimal(first if is_number(first) else _NUMBER_WORDS.get(first, 1))
    position = start + (first not in _SCALES)
    addend_limit = 10 if _NUMBER_WORDS.get(first, 0) >= 20 else 0  # The next addend must be below this.
    while position < min(len(tokens), start + 20):
        word = tokens[position]
        following = tokens[position + 1] if position + 1 < len(tokens) else ""
        if word == "hundred":
            group, addend_limit = group * 100, 100
        elif word in _SCALES:
            total, group, addend_limit = total + group * _SCALES[word], Decimal(0), 100
        elif word != "second" and _NUMBER_WORDS.get(word, addend_limit) < addend_limit:
            group, addend_limit = group + _NUMBER_WORDS[word], 10 if _NUMBER_WORDS[word] >= 20 else 0
        elif word == "point" and _NUMBER_WORDS.get(following, 10) < 10:
            group, addend_limit, position = group + Decimal(_NUMBER_WORDS[following]) / 10, 0, position + 1
        elif not (word == "and" and addend_limit == 100 and following in _NUMBER_WORDS):
            break
        position += 1
    return _format_decimal(_DECIMAL_CONTEXT.add(total, group)), position


def _format_decimal(number: Decimal) -> str:
    return f"{number.normalize(_DECIMAL_CONTEXT):f}"
