"""Extract claims from messages. A model proposes claims, and only those the text supports are kept.

`remember.py` is the entry point. A claim that passes the rule-based checks is accepted. An uncertain claim,
as most non-English ones are, is sent back to the model for confirmation.
"""
