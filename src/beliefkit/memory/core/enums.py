"""Integer codes stored in a claim's `kind` and `role` columns and in a name's `kind` column."""

CLAIM, RULING, OVERWRITE, ADDITION, DENIAL = range(5)
CLAIM_KINDS = ("claim", "ruling", "overwrite", "addition", "denial")

STANDING, PAST, RETRACTED, RESET = range(4)
"""A `PAST` claim was superseded by its source or is backdated. It counts only in `as_of` reads."""
CLAIM_ROLES = ("standing", "past", "retracted", "reset")

ENTITY, KEY = range(2)
NAME_KINDS = ("entity", "key")
