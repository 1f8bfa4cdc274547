"""Decide how two statements relate, from their words and, optionally, their semantic similarity."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from itertools import pairwise

from beliefkit.memory.notes.text import lexicon
from beliefkit.memory.notes.text.locations import load_countries, load_locations
from beliefkit.memory.notes.text.quantities import count_shared_context, is_current
from beliefkit.memory.notes.text.statements import Statement, Tokens, collect_terms, list_lemmas
from beliefkit.memory.notes.text.tokens import Token

Similarity = Callable[[str, str], float]
"""Returns the cosine similarity of two texts."""


class Relation(IntEnum):
    """How two statements relate. The values are stored, and a higher one takes precedence."""

    COMPATIBLE = 0
    REPEAT = 1
    DOUBTFUL = 2
    """They may conflict."""
    SAME_FRAME = 3
    """They conflict if their frame takes one value, which is learned from other notes."""
    CONFLICT = 4


_REPEAT_SIMILARITY = 0.85
_CONFLICT_SIMILARITY, _DOUBT_SIMILARITY = 0.42, 0.35
"""Thresholds for the predicates of a statement and of a later one whose verb reports a change."""
_SAME_TYPE_SIMILARITY = 0.5
"""The threshold above which two values are of one type, such as two sports."""
_MIN_SHARED_CONTEXT = 3
"""Two quantities in long statements measure one thing if this many words around them are the same."""
_UPDATE_SIMILARITY, _SHARED_WORD_SIMILARITY = 0.55, 0.1
_DENIAL_SIMILARITY = 0.5
_MAX_BRIEF_TERMS = 5
"""A predicate with more content words is replaced only by its own wording, its ending or its quantity."""
_MAX_UNENDED_TERMS = 4
"""A statement with more words that its ending does not mention says something else too."""
_LOCATIVES = frozenset(["in", "on", "at", "by", "near"])


def compare_statements(old: Statement, new: Statement, similarity: Similarity | None = None) -> Relation:
    """Return the relation of `new` to the earlier statement `old`."""
    if not (old.is_parsed and new.is_parsed):
        return Relation.COMPATIBLE
    if old.is_first_person and new.is_first_person and old.speaker != new.speaker:
        return Relation.COMPATIBLE
    if new.is_denial_of_past and not old.is_negated:
        return _compare_past_denial(new, old, similarity)
    has_same_subject = bool(old.subject_terms) and old.subject_terms == new.subject_terms
    if has_same_subject and _is_repeat(old, new, similarity):
        return Relation.REPEAT
    if new.is_additive and new.is_simple and not new.is_negated:
        return Relation.COMPATIBLE
    if old.is_attitude or new.is_attitude:
        is_affirmed = not (old.is_negated or new.is_negated)
        return _compare_long_statements(old, new, similarity) if is_affirmed else Relation.COMPATIBLE
    if _is_ended_by(old, new) or (has_same_subject and _is_resumed_by(old, new)):
        return Relation.CONFLICT
    if old.is_negated or new.is_negated:
        return Relation.COMPATIBLE
    if _has_contrast(old, new):
        return Relation.CONFLICT
    relation = _compare_values(old, new) if has_same_subject else Relation.COMPATIBLE
    if new.is_change or new.is_correction:
        return max(relation, _compare_change(old, new, similarity))
    if new.is_past_tense and not old.is_past_tense:
        return Relation.COMPATIBLE
    return min(relation, Relation.DOUBTFUL) if _has_ambiguous_subject(new) else relation


def _has_ambiguous_subject(statement: Statement) -> bool:
    """Return whether the subject may be any of several, as "my friend" may and "my friend Bo" may not."""
    terms = statement.subject_terms - {statement.speaker}
    return bool(terms) and terms <= lexicon.ACCUMULATING_WORDS


def _is_repeat(old: Statement, new: Statement, similarity: Similarity | None) -> bool:
    if (old.is_negated, old.is_event, old.ended_terms) != (new.is_negated, new.is_event, new.ended_terms):
        return False
    if list_lemmas(old.predicate) == list_lemmas(new.predicate):
        return True
    # A paraphrase may add or omit a word, but a substituted word or another name or number is news.
    extra_terms = old.terms ^ new.terms
    return (
        similarity is not None
        and len(extra_terms) == 1
        and _list_literals(old) == _list_literals(new)
        and similarity(old.text, new.text) >= _REPEAT_SIMILARITY
    )


def _list_literals(statement: Statement) -> list[str]:
    return [token.lemma for token in statement.predicate if token.kind != "word"]


def _compare_past_denial(denial: Statement, report: Statement, similarity: Similarity | None) -> Relation:
    """Compare "I have never ..." with an earlier report. Being later does not make the denial likelier."""
    terms = _collect_predicate_terms(denial)
    if not (terms and denial.subject_terms) or denial.subject_terms != report.subject_terms:
        return Relation.COMPATIBLE
    shared_count = len(terms & report.terms)
    if shared_count == len(terms) and not report.is_attitude:
        return Relation.DOUBTFUL
    if shared_count < 2 or (denial.is_simple and report.is_simple and len(terms) < 4):
        return Relation.COMPATIBLE
    is_match = (
        similarity(_join_words(denial.predicate), _join_words(report.predicate)) >= _DENIAL_SIMILARITY
        if similarity
        else shared_count >= 3 and 2 * shared_count >= len(terms)
    )
    return Relation.DOUBTFUL if is_match else Relation.COMPATIBLE


def _collect_predicate_terms(statement: Statement) -> frozenset[str]:
    return collect_terms(statement.predicate)


def _is_ended_by(state: Statement, ending: Statement) -> bool:
    """Return whether `ending` negates `state`, or says that it is over."""
    if state.is_negated or (state.is_event and not state.is_change):
        return False
    # "I stopped studying at midnight" interrupts a habit, and does not end it.
    is_interruption = state.is_first_person and _has_time_of_day(ending) and not _has_time_of_day(state)
    if is_interruption or ending.is_temporary:
        return False
    if ending.is_return and (
        state.predicate[0].lemma not in lexicon.STAY_VERBS or state.frame[-1].word == "from"
    ):
        return False
    if ending.is_negated:
        return state.subject_terms == ending.subject_terms != frozenset() and _is_affirmed_by(ending, state)
    if ending.ended_states & state.terms and state.is_simple:
        return _has_ended_state(state, ending)
    return (
        bool(ending.ended_terms)
        and ending.ended_terms <= state.terms
        and not ending.ended_terms <= state.ended_terms
        and state.predicate[0].lemma not in lexicon.OPINION_VERBS
        and len(state.terms - ending.terms) <= _MAX_UNENDED_TERMS
        and (_is_about_subject(state, ending) or state.subject_terms <= ending.ended_terms)
    )


def _has_time_of_day(statement: Statement) -> bool:
    return any(token.kind == "time" or token.word in ("noon", "midnight") for token in statement.predicate)


def _is_affirmed_by(negation: Statement, other: Statement) -> bool:
    """Return whether `other` has the verb of `negation` as its own, and all of its other words."""
    terms = _collect_predicate_terms(negation)
    has_verb = negation.predicate[0].lemma in list_lemmas(other.predicate)[: 1 + other.is_change]
    return (
        bool(terms)
        and has_verb
        and terms <= other.terms
        and len(other.terms - negation.terms) <= _MAX_UNENDED_TERMS
    )


def _has_ended_state(state: Statement, ending: Statement) -> bool:
    people = state.terms | {state.speaker} if state.is_first_person else state.terms
    if ending.predicate[0].lemma == "find":
        return ending.subject_terms == state.subject_terms and ending.terms - {"find"} <= state.terms
    is_whole_subject = state.subject_terms - ending.ended_states <= ending.subject_terms | ending.terms
    return (
        bool(ending.subject_terms)
        and ending.subject_terms <= people
        and is_whole_subject
        and not state.ended_states
    )


def _is_resumed_by(old: Statement, new: Statement) -> bool:
    """Return whether `new` affirms what `old` negates, or says has ended."""
    if new.is_negated or new.ended_terms:
        return False
    if not old.is_negated:
        return not new.is_event and new.is_simple and _is_ended_by(new, old) and not old.is_change
    terms = _collect_predicate_terms(old)
    if old.predicate[0].lemma in ("have", "own") and lexicon.ACQUISITION.fullmatch(new.predicate[0].word):
        return bool(terms - {"own"}) and terms - {"own"} <= new.terms
    # "I eat meat substitutes" does not affirm "I eat meat".
    is_compound = any(
        token.lemma == old.predicate[-1].lemma and following.is_content
        for token, following in pairwise(new.predicate[1:])
        if following.lemma not in lexicon.FREQUENCY_WORDS
    )
    return _is_affirmed_by(old, new) and (new.is_change or not (new.is_event or is_compound))


def _is_about_subject(old: Statement, new: Statement) -> bool:
    """Return whether `new` mentions the subject of `old`, and has no subject that is foreign to `old`."""
    old_terms = old.subject_terms - {old.speaker}
    new_terms = new.subject_terms - {new.speaker} - (lexicon.MEASURE_NOUNS - old.terms)
    if not old.subject_terms:
        return False
    if not old_terms:
        is_speaker = new.speaker in new.subject_terms or " me " in f"{new.text} "
        return is_speaker and (new_terms <= old.terms or bool(new.terms & old.terms - new_terms))
    if not new_terms:
        # As in "We moved the launch" and "They changed the door code".
        return old_terms <= new.terms and (
            new.is_first_person or "they" in (token.word for token in new.subject)
        )
    is_shortened = new_terms <= old_terms and all(token.kind == "word" for token in old.subject)
    return new_terms <= old.terms and (old_terms <= new.terms or is_shortened)


def _compare_values(old: Statement, new: Statement) -> Relation:
    """Compare two affirmative statements about one subject."""
    if old.attribute and new.attribute and old.attribute[0] == new.attribute[0]:
        return _compare_attributes(old, new)
    if old.is_event or new.is_event or list_lemmas(old.frame) != list_lemmas(new.frame):
        return Relation.COMPATIBLE
    old_value, new_value, suffix = _strip_common_tokens(old.value, new.value)
    kinds = {_get_value_kind(old_value), _get_value_kind(new_value)}
    if None in kinds:
        return Relation.COMPATIBLE
    if new.is_correction:
        return Relation.CONFLICT
    if "name" in kinds and not kinds.isdisjoint(["number", "date", "time"]):
        # A preposition has several senses, as in "born in 1990" and "born in Porto".
        return Relation.COMPATIBLE
    if bool(old.attribute) != bool(new.attribute) and {"name"} < kinds and not new.is_change:
        # "A small flat" may describe a named value, and "at night" may not be an employer at all.
        is_description = any(token.word in ("a", "an") for token in (*old_value, *new_value))
        return Relation.COMPATIBLE if is_description else Relation.DOUBTFUL
    prefix = old.predicate[: len(old.predicate) - len(suffix) - len(old_value)]
    # A word that both have is no cue, as in "saving for a new camera" and "saving for a new sofa".
    is_changed = new.is_transition or (new.is_change and not old.is_change)
    relation = _estimate_cardinality(old, prefix, kinds, suffix, is_changed=is_changed)
    return Relation.CONFLICT if is_changed and relation == Relation.SAME_FRAME else relation


def _compare_attributes(old: Statement, new: Statement) -> Relation:
    assert old.attribute and new.attribute
    (name, old_value), (_, new_value) = old.attribute, new.attribute
    if old_value & new_value:
        return Relation.COMPATIBLE
    # "We moved to Postgres" may be about a team, and "works for Bob" may name a manager.
    new_words, old_words = ({token.word for token in (*s.subject, *s.predicate)} for s in (new, old))
    if name == "residence" and "we" in new_words - old_words and new_value not in load_locations():
        return Relation.DOUBTFUL
    if name == "employer" and not new.is_change and "for" in new_words ^ old_words:
        return Relation.DOUBTFUL
    if name == "residence" and (old_value in load_countries()) != (new_value in load_countries()):
        return Relation.CONFLICT if new.is_change else Relation.DOUBTFUL
    # A further phrase, as in "on weekends", may limit one of the two.
    is_qualified = any(
        len(statement.terms - statement.subject_terms - value) > 1
        for statement, value in ((old, old_value), (new, new_value))
    )
    is_certain = name == "age" or new.is_change or not is_qualified
    return Relation.CONFLICT if is_certain else Relation.DOUBTFUL


def _has_contrast(old: Statement, new: Statement) -> bool:
    """Return whether the statements differ only in two states that exclude each other."""
    if old.is_event or not (old.topics and new.topics and _is_about_subject(old, new)):
        return False
    old_words, new_words = (
        {token.word for token in (*statement.subject, *statement.predicate) if token.is_content}
        for statement in (old, new)
    )
    old_words, new_words = old_words - new_words, new_words - old_words
    if new.is_event or new.is_transition:
        # The verb and the date of a change do not describe the new state.
        dates = {token.word for token in new.predicate if token.kind == "date"}
        new_words = {word for word in new_words - dates if not lexicon.TRANSITION.fullmatch(word)}
    # In "has a red car" and "has a blue car", the colours describe two things.
    is_state = old.predicate[0].lemma == "be" or old.predicate[0].word in old_words
    return (
        is_state
        and len(old_words) == len(new_words) == 1
        and any(old_words | new_words <= group for group in lexicon.CONTRASTS)
    )


def _strip_common_tokens(old: Tokens, new: Tokens) -> tuple[Tokens, Tokens, Tokens]:
    """Return the differing parts of two values, and their common suffix. A name is never split."""

    def count_common(first: Sequence[Token], second: Sequence[Token]) -> int:
        pairs = enumerate(zip(first, second, strict=False))
        return next((i for i, (a, b) in pairs if a.lemma != b.lemma), min(len(first), len(second)))

    start = count_common(old, new)
    end = count_common(old[start:][::-1], new[start:][::-1])
    return old[start : len(old) - end], new[start : len(new) - end], old[len(old) - end :]


def _get_value_kind(value: Tokens) -> str | None:
    """Return the kind of a value, or None if it is empty or is several phrases."""
    content = [token for token in value if token.is_content]
    if not content:
        return None
    kinds = {token.kind for token in content}
    if content[0].kind == content[-1].kind == "name":
        return "name"
    if kinds == {"date"} or (kinds <= {"time", "number"} and "time" in kinds):
        return content[0].kind if kinds == {"date"} else "time"
    if any(token.word in lexicon.PREPOSITIONS or token.word == "and" for token in value):
        return None
    if all(token.word in lexicon.ORDINAL_WORDS for token in content):
        return "number"
    return next(iter(kinds)) if len(kinds) == 1 else "phrase"


def _estimate_cardinality(
    statement: Statement, prefix: Tokens, kinds: set[str | None], suffix: Tokens, *, is_changed: bool
) -> Relation:
    """Return the relation of two values of `kinds` that each follow `prefix` and precede `suffix`."""
    verb, frame_terms = statement.predicate[0], collect_terms(statement.frame)
    is_copula = verb.lemma == "be" and not frame_terms
    words = [token.word for token in statement.subject]
    head_terms = collect_terms(statement.subject[: words.index("of")] if "of" in words else statement.subject)
    is_described = words[:1] in (["the"], ["my"], ["our"]) or "'s" in words
    is_indefinite = any(token.word in ("a", "an") for token in prefix)
    is_same_kind = len(kinds) == 1
    if is_copula and len(prefix) == 1 and is_described and head_terms & lexicon.SINGLE_VALUED_NOUNS:
        return Relation.CONFLICT if is_same_kind or "word" not in kinds else Relation.SAME_FRAME
    if (
        kinds == {"number"}
        and not is_indefinite
        and not (is_copula and head_terms & lexicon.ACCUMULATING_WORDS)
    ):
        # A number after a noun is an identifier, as in "works on ticket 12".
        is_identifier = len(prefix) > 1 and prefix[-1].is_content and not is_described
        return Relation.SAME_FRAME if is_identifier else Relation.CONFLICT
    if "time" in kinds and kinds <= {"time", "number"} and not is_indefinite:
        return Relation.CONFLICT
    predicate = "_".join(lemma for lemma in list_lemmas(statement.frame) if lemma != "be")
    if is_same_kind and predicate in lexicon.SINGLE_VALUED_PREDICATES and verb.word not in ("call", "calls"):
        return Relation.CONFLICT
    is_short_frame = len(frame_terms) <= 1
    if is_short_frame and (
        verb.lemma in lexicon.ACCUMULATING_VERBS or frame_terms & lexicon.ACCUMULATING_WORDS
    ):
        # Two choices of one thing, as in "prefers window seats" and "prefers aisle seats".
        is_choice = verb.lemma == "prefer" and bool(suffix) and suffix[0].is_content
        return Relation.CONFLICT if is_choice else Relation.COMPATIBLE
    if not is_copula:
        # People say much about themselves in one wording, such as "I am dealing with".
        is_open_ended = statement.is_first_person and not (is_described or "name" in kinds or is_changed)
        return Relation.COMPATIBLE if is_open_ended else Relation.SAME_FRAME
    if not is_described or not (is_same_kind or "of" in words or lexicon.RELATIVE_PRONOUNS & set(words)):
        return (
            Relation.SAME_FRAME
            if is_same_kind and "word" not in kinds and len(prefix) > 1
            else Relation.COMPATIBLE
        )
    if head_terms & lexicon.ACCUMULATING_WORDS or verb.word == "are":
        return Relation.SAME_FRAME if "word" not in kinds else Relation.COMPATIBLE
    if is_same_kind and "word" not in kinds:
        return Relation.CONFLICT
    return (
        Relation.SAME_FRAME
        if any(token.kind == "name" for token in statement.subject[2:])
        else Relation.COMPATIBLE
    )


def _compare_change(old: Statement, new: Statement, similarity: Similarity | None) -> Relation:
    """Compare a statement that reports a change with an earlier one, whose wording may differ."""
    if not (old.is_simple and new.is_simple):
        return _compare_long_statements(old, new, similarity)
    if (old.is_event and not old.is_transition) or not _is_about_subject(old, new):
        return Relation.COMPATIBLE
    if (
        old.terms <= new.terms
        or new.terms <= old.terms
        or (old.attribute and new.attribute and old.attribute[0] == new.attribute[0])
    ):
        return Relation.COMPATIBLE
    is_thing = any(token.word in lexicon.DETERMINERS for token in old.subject)
    old_terms, new_terms = _collect_predicate_terms(old), _collect_predicate_terms(new)
    quantity_terms = {term for q in old.quantities for term in (q.unit, *q.value)} | lexicon.MONTH_LEMMAS
    shared_terms = old_terms & (new_terms | new.subject_terms) - quantity_terms
    is_same_verb = old.predicate[0].lemma == new.predicate[0].lemma
    shares_object = bool(shared_terms - {old.predicate[0].lemma})
    is_weak_cue = not (new.is_transition or new.is_correction)
    may_accumulate = is_weak_cue and is_same_verb and old.predicate[0].lemma in lexicon.ACCUMULATING_VERBS
    if _has_changed_quantity(old, new, is_thing=is_thing, shares_object=shares_object):
        # The amounts may be of two things, as in "10 mg of lisinopril" and "500 mg of metformin".
        return Relation.DOUBTFUL if may_accumulate and _has_distinct_words(old, new) else Relation.CONFLICT
    # "Allergic to" and "interested in" take several values, so a new one is added to the others.
    category_terms = old_terms if is_weak_cue else collect_terms(old.frame)
    if category_terms & new_terms & lexicon.ACCUMULATING_WORDS and not new.is_correction:
        return Relation.COMPATIBLE
    is_brief = max(len(old_terms), len(new_terms)) <= _MAX_BRIEF_TERMS
    if not is_brief or (old.is_event and not is_same_verb):
        return Relation.COMPATIBLE
    if new.is_transition or new.is_correction:
        return _compare_transition(old, new, similarity, is_thing=is_thing, shares_object=shares_object)
    if not is_same_verb or new.is_event or "new" in (token.word for token in new.predicate):
        return Relation.COMPATIBLE
    is_same_frame = list_lemmas(old.frame) == list_lemmas(new.frame)
    if (
        may_accumulate
        and shares_object
        and shared_terms <= {old.predicate[0].lemma, *lexicon.FREQUENCY_WORDS}
    ):
        return Relation.DOUBTFUL
    if shares_object or (is_same_frame and old.frame[-1].word in _LOCATIVES):
        return Relation.CONFLICT
    if similarity is None or not is_same_frame:
        return Relation.COMPATIBLE
    if similarity(_join_words(old.value), _join_words(new.value)) < _SAME_TYPE_SIMILARITY:
        return Relation.COMPATIBLE
    return Relation.DOUBTFUL if old.predicate[0].lemma in lexicon.ACCUMULATING_VERBS else Relation.CONFLICT


def _has_distinct_words(old: Statement, new: Statement) -> bool:
    """Return whether each predicate has a word or a name that the other statement lacks."""
    return all(
        collect_terms([token for token in first.predicate if token.kind in ("word", "name")]) - second.terms
        for first, second in ((old, new), (new, old))
    )


def _compare_long_statements(old: Statement, new: Statement, similarity: Similarity | None) -> Relation:
    """Compare by quantities alone, since the subject of a long statement is seldom what it quantifies."""
    shared_count = count_shared_context(old, new)
    if shared_count >= _MIN_SHARED_CONTEXT:
        return Relation.CONFLICT
    if similarity is None or not shared_count:
        return Relation.DOUBTFUL if shared_count > 1 else Relation.COMPATIBLE
    # Each further shared word makes up for some similarity.
    score = similarity(old.text, new.text) + _SHARED_WORD_SIMILARITY * (shared_count - 1)
    return Relation.CONFLICT if score >= _UPDATE_SIMILARITY else Relation.COMPATIBLE


def _compare_transition(
    old: Statement, new: Statement, similarity: Similarity | None, *, is_thing: bool, shares_object: bool
) -> Relation:
    """Compare a statement about a subject with a later one that says that something about it has changed."""
    if old.predicate[0].lemma in lexicon.OPINION_VERBS and not new.is_correction:
        return Relation.COMPATIBLE
    if (old.attribute and new.attribute) or old.frame[-1].word == "from":
        return Relation.COMPATIBLE
    old_kind, new_kind = old.predicate[-1].kind, new.predicate[-1].kind
    has_target = any(token.word in ("to", "as", "into") for token in new.predicate)
    if old.is_event and not shares_object:
        return Relation.COMPATIBLE
    if shares_object and has_target:
        return Relation.CONFLICT
    if (old_kind in ("word", "name")) != (new_kind in ("word", "name")) and "date" not in (new_kind,):
        return Relation.COMPATIBLE
    is_location = old.frame[-1].word in _LOCATIVES and old_kind != "date" and new_kind != "date"
    if is_thing and is_location and any(token.lemma in ("move", "reloc") for token in new.predicate):
        return Relation.CONFLICT
    if similarity is None:
        return (
            Relation.DOUBTFUL
            if shares_object or (is_thing and old_kind == new_kind == "name")
            else Relation.COMPATIBLE
        )
    score = similarity(*(_describe_predicate(statement, old.subject_terms) for statement in (old, new)))
    if score >= _CONFLICT_SIMILARITY or (
        is_thing and old_kind == new_kind == "name" and score >= _DOUBT_SIMILARITY / 2
    ):
        return Relation.CONFLICT
    return Relation.DOUBTFUL if score >= _DOUBT_SIMILARITY or shares_object else Relation.COMPATIBLE


def _join_words(tokens: Sequence[Token]) -> str:
    return " ".join(token.word for token in tokens)


def _describe_predicate(statement: Statement, subject_terms: frozenset[str]) -> str:
    """Return the predicate without the subject's words, which would make any two statements similar."""
    return _join_words(
        [token for token in statement.predicate if lexicon.get_lemma(token.word) not in subject_terms]
    )


def _has_changed_quantity(old: Statement, new: Statement, *, is_thing: bool, shares_object: bool) -> bool:
    """Return whether `new` gives another value for the one number, date or time in `old`."""
    old_quantities, new_quantities = (
        [q for q in statement.quantities if is_current(q, statement) and q.value[0] not in old.subject_terms]
        for statement in (old, new)
    )
    if len(old_quantities) != 1 or not new_quantities or old_quantities[0].value == new_quantities[-1].value:
        return False
    units = {old_quantities[0].unit, new_quantities[-1].unit}
    if len(units) == 1:
        return is_thing or shares_object or old.predicate[0].lemma == new.predicate[0].lemma
    # The later statement may omit the unit, as in "The rent rose to 900".
    return is_thing and "" in units and units.isdisjoint(["date", "code"])
