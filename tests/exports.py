"""Helpers that inspect a namespace's stored rows through its claims export."""

import json


def export_rows(store):
    rows = map(json.loads, store.export(claims=True).splitlines())
    return [row for row in rows if row["kind"] != "empty"]


def is_empty(store):
    return not export_rows(store)
