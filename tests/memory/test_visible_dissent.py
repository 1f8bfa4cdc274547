"""Wherever a disputed belief is shown, so is who disagrees, and each member has its own sources."""

import csv
import io
import json
from contextlib import redirect_stdout

from hypothesis import example, given, settings
from hypothesis import strategies as st

from beliefkit import Store
from beliefkit.cli.formatters import format_belief, show_explanation
from beliefkit.tools.results import summarize_belief
from tests.memory.test_combine import load_sheets

SOURCES = ("alpha", "bravo", "charlie")
"""No more than a prompt names in full."""
CLAIMS = st.tuples(
    st.sampled_from(["write", "also", "deny"]),
    st.sampled_from(["kiwi", "latex"]),
    st.sampled_from([5, 50, 80, 100]),
)


def render_surfaces(store, directory):
    """Return the text of each interface that shows the belief."""
    belief = store.read("sam", "allergy")
    with redirect_stdout(io.StringIO()) as why_output:
        show_explanation(store.why("sam", "allergy"))
    store.review(disputed=True, out=directory / "review.csv")
    store.export(directory / "wide.xlsx", wide=True)
    return {
        "read": format_belief(belief),
        "why": why_output.getvalue(),
        "context": store.context("sam allergy").text,
        "tools": json.dumps(summarize_belief(belief)),
        "review": (directory / "review.csv").read_text(),
        "workbook": str(load_sheets(directory / "wide.xlsx")["Conflicts"]),
        "json": store.export(),
        "csv": str(list(csv.DictReader(io.StringIO(store.export(format="csv"))))),
    }


@settings(max_examples=50)
@given(claims=st.lists(CLAIMS, min_size=2, max_size=len(SOURCES)), many=st.booleans())
@example(claims=[("write", "kiwi", 100), ("also", "latex", 5)], many=False)
@example(claims=[("write", "kiwi", 80), ("also", "latex", 80), ("deny", "latex", 50)], many=False)
@example(claims=[("write", "kiwi", 50), ("write", "latex", 50), ("deny", "kiwi", 100)], many=False)
@example(claims=[("write", "kiwi", 50), ("write", "latex", 50), ("deny", "kiwi", 100)], many=True)
def test_dissent_is_visible(tmp_path_factory, claims, many):
    with Store(":memory:") as store:
        store.schema("allergy", many=many)
        statements = [(source, *claim) for source, claim in zip(SOURCES, claims, strict=False)]
        for source, operation, value, confidence in statements:
            if operation == "deny":
                store.deny("sam", "allergy", value, source, confidence=confidence)
            else:
                store.write("sam", "allergy", value, source, confidence=confidence, also=operation == "also")
        assertions = [(source, value) for source, operation, value, _ in statements if operation != "deny"]
        if (belief := store.read("sam", "allergy")) is None:
            queued = store.review(disputed=True)
            listed = [
                (s, rival.value) for item in queued for rival in item.alternatives for s in rival.sources
            ]
            assert sorted(listed) == assertions
            return
        for member in belief.members:
            assert member.sources == [source for source, value in assertions if value == member.value]
        believed = belief.value if isinstance(belief.value, list) else [belief.value]
        dissenters = [
            source
            for source, operation, value, _ in statements
            if (operation == "deny") == (value in believed)
        ]
        # A denial of a value that is not believed agrees with the belief.
        if not dissenters:
            return
        for name, text in render_surfaces(store, tmp_path_factory.mktemp("dissent")).items():
            assert dissenters[0] in text or "and others" in text, name
            assert name == "context" or all(source in text for source in dissenters), name


def test_member_is_shown_with_its_own_source(tmp_path):
    with Store(":memory:") as store:
        store.write("sam", "allergy", "kiwi", "crm", confidence=100)
        store.write("sam", "allergy", "latex", "web", also=True)
        surfaces = render_surfaces(store, tmp_path)
    for name in ("read", "why", "review", "workbook"):
        assert "kiwi from crm, latex from web" in surfaces[name], name
    assert "latex (web)" in surfaces["context"]
