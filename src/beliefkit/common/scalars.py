"""Convert NumPy, pandas, Polars and workbook cell values to JSON values, without importing them."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

JSON_SCALARS = frozenset({str, int, float, bool, type(None)})
_MAX_POSITIONAL_EXPONENT = 100


def convert_scalar(value: Any) -> Any:
    """Convert `value` to a number, boolean, list, ISO date or time string, or None if it is missing.

    Values of other types are returned unchanged.
    """
    if type(value) in JSON_SCALARS:
        return value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if type(value).__module__.startswith("pandas") and type(value).__name__ in ("Period", "Interval"):
        return str(value)
    if isinstance(value, datetime):
        # DataFrames represent a date as a naive datetime at midnight.
        is_date = value.tzinfo is None and value.time() == time()
        return value.date().isoformat() if is_date else value.isoformat()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return _format_duration(value)
    if isinstance(value, Decimal):
        # `str` would give 0E-18 for a zero with 18 decimal places.
        is_positional = abs(value.adjusted()) <= _MAX_POSITIONAL_EXPONENT
        return None if value.is_nan() else f"{value:f}" if is_positional else str(value)
    if isinstance(value, UUID):
        return str(value)
    return _convert_numpy(value) if type(value).__module__ == "numpy" and hasattr(value, "ndim") else value


def convert_nested(value: Any) -> Any:
    """Apply `convert_scalar` recursively to lists and dicts. The caller must have checked the depth."""
    value = convert_scalar(value)
    if isinstance(value, dict):
        return {name: convert_nested(item) for name, item in value.items()}
    return [convert_nested(item) for item in value] if isinstance(value, list | tuple) else value


def _convert_numpy(value: Any) -> Any:
    kind = value.dtype.kind
    if value.ndim:
        return list(value)
    if kind == "f":
        # Convert through text, or a 32-bit 0.1 would become 0.10000000149.
        return float(str(value))
    if kind in "Mm":
        return convert_scalar(value.astype(f"{kind}8[us]").item())
    return value.item() if kind in "biuU" else value


def _format_duration(duration: timedelta) -> str:
    """Format `duration` as a spreadsheet does, such as 26:30. Seconds appear only if nonzero."""
    minutes, remainder = divmod(abs(duration), timedelta(minutes=1))
    seconds = f":{remainder.total_seconds():09.6f}".rstrip("0").rstrip(".") if remainder else ""
    return f"{'-' * (duration < timedelta())}{minutes // 60}:{minutes % 60:02}{seconds}"
