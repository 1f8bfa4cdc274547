"""Comparators for values that name something: identifiers, phone numbers, e-mail addresses and URLs."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, urlsplit

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.memory.core.comparators.text import Comparator, fold_scalar

_MAX_TEXT_LENGTH = 2_000
_MIN_GROUPED_DIGITS = 6
"""A shorter number's hyphens are significant: 1-23 is not 12-3."""
_IDENTIFIER_SEPARATOR = re.compile(r"(?<=\w)[- ](?=\w)")
_INTEGER = re.compile(r"([0-9]+)(?:\.0)?")
_PHONE_NUMBER = re.compile(r"(?:tel: ?)?(\(?\+?[0-9(][-0-9 ()./]{0,30})(?:,? ?(?:x|ext\.?|#) ?([0-9]{1,6}))?")
_E164_NUMBER = re.compile(r"\+[1-9][0-9]{6,14}")
_EMAIL_ADDRESS = re.compile(r"(?:mailto:)?([^\s@<>,;:]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8})")
_NAMED_ADDRESS = re.compile(r"[^<>@]{0,200}<([^<>]{1,320})>")
_HOST_NAME = re.compile(r"(?:[\w-]{1,63}\.){1,8}[^\W\d_][\w-]{1,62}")
_DEFAULT_PORTS = (None, 80, 443)


class IdentifierComparator(Comparator):
    """Ignores case, separators, and what a spreadsheet does to an integer: 00123 is 123 and 123.0."""

    def score_detail(self, value: Any) -> tuple[int, ...]:
        text = fold_scalar(value) if isinstance(value, str | int | float) else ""
        return len(text) - len(text.lstrip("0")), not text.endswith(".0"), *super().score_detail(value)

    def _normalize_common_forms(self, values: Sequence[Any]) -> Sequence[str | None]:
        return [text and self._remove_formatting(text) for text in self._normalize_texts(values)]

    def _normalize_scalar(self, value: Any) -> str:
        if type(value) is int and value >= 0:
            return str(value)
        return self._remove_formatting(super()._normalize_scalar(value))

    def _remove_formatting(self, text: str) -> str:
        if not text.isalnum():
            joined = _IDENTIFIER_SEPARATOR.sub("", text)
            text = text if joined.isdecimal() and len(joined) < _MIN_GROUPED_DIGITS else joined
        return match[1].lstrip("0") or "0" if (match := _INTEGER.fullmatch(text)) else text


class PhoneComparator(Comparator):
    """Compares in E.164 form. A national number is read in `region`, or else compares by its digits."""

    type_name = "phone number"

    def __init__(self, region: str | None = None, **text_options: Any) -> None:
        self._region = region
        super().__init__(**text_options)

    def can_parse(self, value: Any) -> bool:
        return _match_phone_number(value) is not None

    def format_values(self, values: Sequence[Any]) -> Sequence[Any]:
        """Leave a national number as typed unless it is valid in `region`, since it may be foreign."""
        return [format_phone_number(value, self._region, is_strict=True) or value for value in values]

    def score_detail(self, value: Any) -> tuple[int, ...]:
        return (isinstance(value, str) and "+" in value,)

    def _normalize_common_forms(self, values: Sequence[Any]) -> Sequence[str | None]:
        return [value if type(value) is str and _E164_NUMBER.fullmatch(value) else None for value in values]

    def _normalize_scalar(self, value: Any) -> str:
        if number := format_phone_number(value, self._region):
            return number
        if not (match := _match_phone_number(value)):
            return super()._normalize_scalar(value)
        return re.sub(r"\D", "", match[1]) + (f" x{match[2]}" if match[2] else "")


def format_phone_number(value: Any, region: str | None, *, is_strict: bool = False) -> str | None:
    """Return `value` in E.164 form with any extension, or None if its country is unknown.

    With `is_strict`, a national number must be valid in `region`, and not only have a possible length.
    """
    if type(value) is str and _E164_NUMBER.fullmatch(value):
        return value
    if not (match := _match_phone_number(value)):
        return None
    is_international = "+" in match[1]
    if not (is_international or region):
        return None
    import phonenumbers

    try:
        number = phonenumbers.parse(match[1], region)
    except phonenumbers.NumberParseException:
        return None
    if phonenumbers.is_possible_number_with_reason(number) != phonenumbers.ValidationResult.IS_POSSIBLE:
        return None
    if is_strict and not (is_international or phonenumbers.is_valid_number(number)):
        return None
    text = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    return f"{text} x{match[2]}" if match[2] else text


def check_phone_region(region: str) -> str:
    import phonenumbers

    if region.upper() not in phonenumbers.SUPPORTED_REGIONS:
        raise InvalidInput(f"The region {quote_value(region)} is not a two-letter country code, such as GB.")
    return region.upper()


def _match_phone_number(value: Any) -> re.Match[str] | None:
    return _PHONE_NUMBER.fullmatch(fold_scalar(value)) if isinstance(value, str | int | float) else None


class EmailComparator(Comparator):
    """Ignores case, `mailto:` and a display name."""

    type_name = "e-mail address"

    def can_parse(self, value: Any) -> bool:
        return isinstance(value, str) and bool(_EMAIL_ADDRESS.fullmatch(value) or parse_email_address(value))

    def format_values(self, values: Sequence[Any]) -> Sequence[Any]:
        return [
            value
            if type(value) is not str or _is_bare_lower_case(value)
            else parse_email_address(value) or value
            for value in values
        ]

    def _normalize_common_forms(self, values: Sequence[Any]) -> Sequence[str | None]:
        return [
            None if text is None or ":" in value or "<" in value else text
            for value, text in zip(values, self._normalize_texts(values), strict=True)
        ]

    def _normalize_scalar(self, value: Any) -> str:
        is_wrapped = type(value) is str and (":" in value or "<" in value)
        return super()._normalize_scalar((is_wrapped and parse_email_address(value)) or value)


def _is_bare_lower_case(text: str) -> bool:
    return text.islower() and ":" not in text and "<" not in text


def parse_email_address(value: Any) -> str | None:
    if not isinstance(value, str):
        return None
    text = named[1] if (named := _NAMED_ADDRESS.fullmatch(value)) else value
    return match[1] if (match := _EMAIL_ADDRESS.fullmatch(text.strip().lower())) else None


class UrlComparator(Comparator):
    """Ignores the scheme, the host's case, `www.` and a trailing slash. A path's case is significant."""

    type_name = "URL"

    def can_parse(self, value: Any) -> bool:
        return split_url(value) is not None

    def format_values(self, values: Sequence[Any]) -> Sequence[Any]:
        """Spell all equal URLs as the most detailed of them. Adding a scheme or `www.` could break a link."""
        tokens, spellings = list(map(self.to_token, values)), dict[str, list[Any]]()
        for token, value in zip(tokens, values, strict=True):
            spellings.setdefault(token, []).append(value)
        selected = {token: self.select_spelling(equal_values) for token, equal_values in spellings.items()}
        return list(map(selected.__getitem__, tokens))

    def score_detail(self, value: Any) -> tuple[int, ...]:
        return (len(url.scheme) if (url := split_url(value)) else -1,)

    def _normalize_scalar(self, value: Any) -> str:
        if not (url := split_url(value)):
            return super()._normalize_scalar(value)
        host = (url.hostname or "").removeprefix("www.") + f":{url.port}" * (url.port not in _DEFAULT_PORTS)
        return url._replace(scheme="", netloc=host, path=url.path.rstrip("/")).geturl().removeprefix("//")


def split_url(value: Any) -> SplitResult | None:
    """Split an HTTP or HTTPS URL, whose scheme may be missing."""
    if isinstance(value, str) and len(value) <= _MAX_TEXT_LENGTH and " " not in (text := value.strip()):
        with suppress(ValueError):
            url = urlsplit(text if "://" in text[:8] else f"//{text}")
            is_web_address = url.scheme in ("", "http", "https") and "@" not in url.netloc and url.port != 0
            return url if is_web_address and _HOST_NAME.fullmatch(url.hostname or "") else None
    return None
