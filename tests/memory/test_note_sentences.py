"""How two sentences relate, by the rules alone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit.memory.notes.text.comparison import Relation, compare_statements
from beliefkit.memory.notes.text.statements import parse_statements

PAIRS = {
    Relation.CONFLICT: [
        ("I live in Ghent.", "Sam has moved to Antwerp."),
        ("I drink coffee every morning.", "I gave up coffee; it is tea for me."),
        ("The capital of Peru is Cusco.", "The capital of Peru is Lima."),
        ("Wes is the treasurer.", "The treasurer is Dana."),
        ("I have four chickens.", "I have 6 chickens."),
        ("I live in Ghent.", "We moved to Buenos Aires."),
        ("I live in Ghent.", "We moved to Texas last month."),
        ("Lives in Ghent", "Lives in Bruges"),
        ("User works at Acme.", "Works at Globex"),
        ("Is vegetarian", "Is vegan"),
        ("I'm allergic to penicillin.", "Turns out I'm not allergic to penicillin."),
        ("I am in Ghent.", "I am back from Ghent."),
        ("I live in Ghent.", "I moved back from Ghent."),
        ("I can't swim.", "I can swim now."),
        ("The road is closed.", "The road has reopened."),
        ("The demo is on 8 June.", "We moved the demo to 1 June."),
        (
            "I have a deadline of April 1 for the first sprint of the garden website and its shop pages.",
            "I'm trying to adjust to the new sprint deadline of April 5 for the garden website.",
        ),
    ],
    Relation.SAME_FRAME: [("Pia mentors Lars.", "Pia mentors Odile.")],
    Relation.DOUBTFUL: [
        ("I visited Rome.", "I have never visited Rome."),
        ("I live in Porto.", "I live in Portugal."),
        ("I live in Lisbon.", "We moved to Postgres."),
        ("Ann works at Acme.", "Ann works for Bob."),
        ("I work at Acme.", "I work at night."),
        ("I take 10 mg of lisinopril.", "I now take 500 mg of metformin."),
        ("I take aspirin daily.", "I now take vitamin D daily."),
        ("My friend lives in Rome.", "My friend lives in Oslo."),
    ],
    Relation.REPEAT: [("Sam likes green.", "Sam really loves green!"), ("Sam likes green.", "I like green")],
    Relation.COMPATIBLE: [
        ("I like tea.", "I like chess."),
        ("Likes jazz", "Likes techno"),
        ("Lives in Ghent", "Is Ann in Bruges"),
        ("Calls her aunt every Sunday.", "Calls her father every Friday."),
        ("I'm saving for a new camera.", "I'm saving for a new sofa."),
        ("The flight out is at 6am.", "The flight back is at 2pm."),
        ("I read 20 pages yesterday.", "I read 35 pages today."),
        ("I live in Ghent.", "I am back from Ghent."),
        ("I am from Ghent.", "I am back from Ghent."),
        ("I work at Acme.", "I came home from Acme."),
        ("I have a peanut allergy.", "I now have a shellfish allergy."),
        ("I don't eat meat.", "I eat meat substitutes."),
        ("I work at Acme.", "I am not working today."),
        ("I live in Ghent.", "I left Ghent for the weekend."),
        ("I live in Ghent.", "I moved to Bruges when I was ten."),
        ("I am allergic to peanuts.", "I am now allergic to shellfish."),
        ("I am allergic to peanuts.", "I became allergic to shellfish."),
        ("I am interested in jazz.", "I am now interested in pottery."),
        ("I am married to Ana.", "I was married to Eva."),
        ("I was born in 1990.", "I was born in Porto."),
        ("I live in Ghent.", "I live in a small flat."),
        ("I study biology.", "I stopped studying at midnight."),
        ("I live in Ghent.", "My sister moved to Bruges."),
        ("I live in Ghent.", "I might move to Bruges."),
        ("I live in Ghent.", "I used to live in Bruges."),
        ("I live in Ghent.", "Do I live in Bruges?"),
        ("I live in Ghent.", "```\nI live in Bruges.\n```"),
        ("She lives in Cork.", "She lives in Derry."),
        ("Ann manages Bo.", "Bo manages Ann."),
        ("I eat cheese.", "I don't eat blue cheese."),
        ("Invoice 77 is unpaid.", "Invoice 78 has been paid."),
        ("I swam 20 laps on Friday.", "I swam 30 laps on Sunday."),
        ("I'm using Flask.", "I'm not sure how to use it."),
        ("I switched to Scrivener on May 5.", "I updated Zotero on May 30."),
        ("I'm using SQLite 3.39.", "I'm now using Gunicorn 20.1."),
    ],
}


def compare_texts(first, second):
    return max(
        (
            compare_statements(a, b)
            for a in parse_statements(first, "sam")
            for b in parse_statements(second, "sam")
        ),
        default=Relation.COMPATIBLE,
    )


@pytest.mark.parametrize("relation", PAIRS, ids=lambda relation: relation.name)
def test_pairs_have_expected_relation(relation):
    assert {pair: compare_texts(*pair) for pair in PAIRS[relation]} == dict.fromkeys(
        PAIRS[relation], relation
    )


WORDS = (
    "I my the Ann 's is was not never now moved to from 3 May 7am , . ; and they stopped of in me 東京 new"
)
SENTENCES = st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=7).map(" ".join)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(SENTENCES | st.text(max_size=30), SENTENCES)
def test_any_text_is_parsed_and_never_conflicts_with_itself(first, second):
    for statement in parse_statements(first, "sam"):
        assert first[slice(*statement.span)] == statement.text
        assert compare_statements(statement, statement) <= Relation.REPEAT
    assert compare_texts(first, second) in Relation
