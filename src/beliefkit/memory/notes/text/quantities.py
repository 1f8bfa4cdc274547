"""Find a number, date or time that one long statement gives in place of another's."""

from beliefkit.memory.notes.text.statements import Quantity, Statement

_GENERIC_UNITS = frozenset(
    (*"%$€£¥", "date", "time", "ms", "second", "minut", "hour", "day", "week", "month", "year")
)
"""Units that do not say what is measured."""
_RELATIVE_MARKERS = frozenset(
    ("from", "by", "after", "over", "under", "above", "below", "about", "least", "most", "than")
)
_GOAL_TERMS = frozenset(("goal", "target", "aim"))


def count_shared_context(old: Statement, new: Statement) -> int:
    """Return the most context words that a quantity of `old` shares with one that `new` announces."""
    return max(
        (
            _count_shared_words(old_quantity, new_quantity, old, new)
            for new_quantity in new.quantities
            if new_quantity.is_announced
            and is_current(new_quantity, new)
            and not _is_restated(new_quantity, old)
            for old_quantity in old.quantities
            if is_current(old_quantity, old) and not _is_restated(old_quantity, new)
        ),
        default=0,
    )


def is_current(quantity: Quantity, statement: Statement) -> bool:
    """Exclude a bound, the start and the size of a change ("from 60", "by 20%"), and the date of an event."""
    if quantity.unit in ("date", "time"):
        is_scheduled = quantity.preceding_word in ("to", "until", "for", "of")
        return is_scheduled or not (
            statement.is_event or quantity.preceding_word in ("from", "after", "since")
        )
    return quantity.preceding_word not in _RELATIVE_MARKERS


def _is_restated(quantity: Quantity, statement: Statement) -> bool:
    """Return whether `statement` also gives the quantity as current, perhaps with or without a year."""
    values = (set(other.value) for other in statement.quantities if other.preceding_word != "from")
    return any(value <= set(quantity.value) or value >= set(quantity.value) for value in values)


def _count_shared_words(
    old_quantity: Quantity, new_quantity: Quantity, old: Statement, new: Statement
) -> int:
    unit = old_quantity.unit
    # Progress does not replace the goal.
    if old_quantity.context & _GOAL_TERMS and not new.terms & _GOAL_TERMS and unit != "date":
        return 0
    # In "the commits, which have reached 165", the unit precedes the number.
    context = new_quantity.context if new.subject_terms else new_quantity.context | new.preceding_terms
    is_implied = not new_quantity.unit and unit in context
    # "12 harder problems" counts what "8 problems" does.
    is_qualified = unit in new_quantity.noun_terms and _GENERIC_UNITS.isdisjoint([unit, new_quantity.unit])
    if unit in ("", "code") or not (unit == new_quantity.unit or is_implied or is_qualified):
        return 0
    if unit in _GENERIC_UNITS:
        # One topic has many percentages and dates, so they need one more word in common.
        return max(0, len(old_quantity.context & context) - (unit in ("%", "date")))
    # A counted noun is itself a shared word, and the rest of each clause may say whose count it is.
    return 1 + len((old.terms - {unit}) & (context | new.preceding_terms))
