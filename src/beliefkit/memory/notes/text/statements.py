"""Parse a note into statements: a subject, a predicate, and the cues of negation and change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from beliefkit.memory.notes.text import lexicon
from beliefkit.memory.notes.text.tokens import Span, Token, iter_clause_spans, split_tokens

MAX_STATEMENTS = 24
_MAX_PARSED_LENGTH, _MAX_CLAUSE_LENGTH = 8_000, 500
"""These limits bound the time that one note takes. Text beyond them competes with nothing."""
MAX_SHORT_LENGTH = 200
"""A note of up to this many characters also has a statement for each clause that cannot be parsed."""
_UNIT_CONTEXT_RADIUS = 8
_MAX_SIMPLE_TERMS = 8
_PASSIVE_ENDING = re.compile(r"\b(?:is|are|was|were|been|got) (?:\w+ed|sold)(?: off)?$")
_IMPLIED_SUBJECT = lexicon.get_lemma("user")
"""The subject of "Lives in Ghent", so that it competes with "User lives in Bruges"."""
_YEAR = re.compile(r"(?:19|20)[0-9]{2}\b")
_OBJECT_BOUNDARIES = lexicon.PREPOSITIONS - {"of"} | {",", "and", "but", "because", "last", "when"}
Tokens = tuple[Token, ...]


@dataclass(frozen=True, slots=True)
class Quantity:
    """A number, date, time or code in a statement."""

    unit: str
    """The kind of a date, time or code. For a number, the lemma of the next content word, or ""."""
    noun_terms: frozenset[str]
    """The lemmas of the words that follow a number, which include the counted noun."""
    value: tuple[str, ...]
    context: frozenset[str]
    """The lemmas of the nearby content words."""
    preceding_word: str
    is_announced: bool
    """Whether a cue of a change is near it."""


@dataclass(frozen=True, slots=True, eq=False)
class Statement:
    span: Span
    text: str
    subject: Tokens
    predicate: Tokens
    """The tokens from the main verb on, without auxiliaries, negations and adverbs."""
    value_index: int
    """The index in `predicate` at which the value starts. The tokens before it are the frame."""
    speaker: str
    subject_terms: frozenset[str]
    """The lemmas of the subject, in which the first person is `speaker`."""
    terms: frozenset[str]
    """The lemmas of all content words."""
    ended_terms: frozenset[str]
    """The lemmas of what the statement says has ended or has been replaced."""
    quantities: tuple[Quantity, ...]
    preceding_terms: frozenset[str]
    """The lemmas of the content words of the earlier clauses, which may name what a quantity measures."""
    attribute: tuple[str, frozenset[str]] | None
    """A single-valued attribute from the lexicon, and the lemmas of its value."""
    is_first_person: bool
    is_negated: bool
    is_denial_of_past: bool
    """Whether it says that something has never happened, which no later event can make true."""
    is_event: bool
    """Whether it reports something that happened, which stays true, and not a present state."""
    is_past_tense: bool
    """Whether its auxiliary is "was" or "were"."""
    is_attitude: bool
    """Whether it is a wish, an attempt or a doubt, or has a pronoun that only its context explains."""
    is_additive: bool
    is_temporary: bool
    is_change: bool
    """Whether it has any cue of a change."""
    is_transition: bool
    """Whether its verb reports a change, which is a stronger cue than a word such as "now"."""
    ended_states: frozenset[str]
    """Lemmas, any of which identifies a state that the statement ends without naming it."""
    is_correction: bool
    is_return: bool
    is_parsed: bool
    """Whether its verb was found. If not, all tokens are in `predicate`, and no rule applies to it."""

    @property
    def frame(self) -> Tokens:
        return self.predicate[: self.value_index]

    @property
    def value(self) -> Tokens:
        return self.predicate[self.value_index :]

    @property
    def frame_key(self) -> str:
        """Text that is equal for statements with the same subject and frame."""
        return " ".join([*sorted(self.subject_terms), "|", *list_lemmas(self.frame)])

    @property
    def topics(self) -> list[str]:
        """Labels that statements about one subject share if they may conflict in different words."""
        words = {token.word for token in self.predicate}
        labels = [str(index) for index, group in enumerate(lexicon.CONTRASTS) if group & words]
        return [*labels, *([self.attribute[0]] if self.attribute else [])]

    @property
    def is_simple(self) -> bool:
        """Whether it is a fact, and too short to share several words with another by chance."""
        return len(self.terms) <= _MAX_SIMPLE_TERMS and not self.is_attitude

    @property
    def has_cue(self) -> bool:
        """Whether it may oppose an earlier statement that is worded differently."""
        return self.is_change or self.is_correction or self.is_denial_of_past or bool(self.ended_terms)

    @property
    def event_year(self) -> int | None:
        """The year in which it says that its event happened, as in "moved to Bruges in 2010"."""
        dates = (q for q in self.quantities if q.unit == "date" and q.preceding_word in ("in", "on"))
        years = (int(part[:4]) for date in dates for part in date.value if _YEAR.match(part))
        return next(years, None) if self.is_event else None

    @property
    def pattern(self) -> str:
        """The frame with its subject's name removed, which statements about different subjects share."""
        is_described = bool(self.subject) and self.subject[0].word in lexicon.DETERMINERS
        prefix = takewhile(lambda token: token.kind == "word", self.subject) if is_described else ()
        words = [token.word for token in self.subject]
        suffix = self.subject[words.index("'s") :] if "'s" in words else ()
        return " ".join([*list_lemmas([*prefix, *suffix]), "|", *list_lemmas(self.frame)])


def list_lemmas(tokens: Sequence[Token]) -> list[str]:
    return [token.lemma for token in tokens if token.word not in lexicon.ARTICLES and token.word != ","]


def collect_terms(tokens: Sequence[Token]) -> frozenset[str]:
    return frozenset(lexicon.get_lemma(token.word) for token in tokens if token.is_content)


@lru_cache(maxsize=2_048)
def parse_statements(text: str, speaker: str) -> tuple[Statement, ...]:
    """Return the assertions in `text`. Questions, code and hypothetical or historical clauses have none."""
    statements: list[Statement] = []
    speaker, preceding_terms = speaker.rpartition("/")[2].casefold(), frozenset[str]()
    for start, end in iter_clause_spans(text[:_MAX_PARSED_LENGTH]):
        if len(statements) < MAX_STATEMENTS and end - start <= _MAX_CLAUSE_LENGTH:
            tokens = split_tokens(text[start:end])
            statement = _parse_clause(text[start:end], tokens, (start, end), speaker, preceding_terms)
            if statement and (statement.is_parsed or len(text) <= MAX_SHORT_LENGTH):
                statements.append(statement)
            preceding_terms |= collect_terms(tokens)
    return tuple(statements)


def _parse_clause(
    text: str, all_tokens: Sequence[Token], span: Span, speaker: str, preceding_terms: frozenset[str]
) -> Statement | None:
    # Mask names, so that "New York" or "Once Upon a Time" is not read as a cue.
    cue_text = " ".join("_" if token.kind == "name" else token.word for token in all_tokens)
    if lexicon.HYPOTHETICAL.search(cue_text) or lexicon.HISTORICAL.search(cue_text):
        return None
    adverbial_indexes = {
        index
        for match in lexicon.TIME_ADVERBIAL.finditer(cue_text)
        for index in range(cue_text.count(" ", 0, match.start()), cue_text.count(" ", 0, match.end()) + 1)
    }
    tokens = [
        token
        for index, token in enumerate(all_tokens)
        if index not in adverbial_indexes and (token.kind == "name" or token.word not in lexicon.ADVERBS)
    ]
    while tokens and tokens[0].word in (",", "and", "but", "yes", "yeah", "ok", "okay"):
        del tokens[0]
    if not any(token.is_content for token in tokens) or _is_question(tokens):
        return None
    is_subjectless = _is_subjectless(tokens)
    main_verb_index = 0 if is_subjectless else _find_verb_index(tokens)
    verb_index = main_verb_index or 0
    subject = tuple(token for token in tokens[:verb_index] if token.word not in lexicon.NEGATIONS)
    verb_group = list(takewhile(_is_auxiliary, tokens[verb_index:]))
    is_negated = len(subject) < verb_index or any(token.word in lexicon.NEGATIONS for token in verb_group)
    predicate = _strip_auxiliaries(verb_group, tokens[verb_index + len(verb_group) :])
    if not predicate:
        return None
    if _is_role_assignment(text, subject, predicate):
        name = (token._replace(kind="name", lemma=token.word) for token in subject)
        subject, predicate = predicate[1:], (predicate[0], *name)
    speaker_term = lexicon.get_lemma(speaker)
    subject_terms = frozenset(
        speaker_term if token.word in lexicon.FIRST_PERSON else lexicon.get_lemma(token.word)
        for token in subject
        if token.is_content or token.word in lexicon.FIRST_PERSON or token.word in lexicon.PARTICLES
    )
    is_event = _is_event(verb_group, predicate) or (
        predicate[0].word in lexicon.UNINFLECTED_PAST and bool(lexicon.PAST_TIME.search(cue_text))
    )
    is_transition = bool(lexicon.TRANSITION.search(cue_text))
    is_first_person = any(token.word in lexicon.FIRST_PERSON for token in subject or tokens)
    if not subject:
        subject_terms = frozenset([_IMPLIED_SUBJECT if is_subjectless else speaker_term])
    return Statement(
        span,
        text,
        subject,
        predicate,
        _find_value_index(predicate),
        speaker_term,
        subject_terms,
        collect_terms(tokens) | (subject_terms if is_subjectless else frozenset()),
        frozenset()
        if is_negated
        else _collect_ended_terms(all_tokens, cue_text, subject_terms - {speaker_term}),
        tuple(_iter_quantities(all_tokens, cue_text)),
        preceding_terms,
        _find_attribute(predicate),
        is_first_person,
        is_negated,
        is_denial_of_past=is_negated and is_event,
        is_event=is_event,
        is_past_tense=any(token.word in ("was", "were") for token in verb_group),
        is_attitude=_is_attitude(subject, predicate, verb_group),
        is_additive=bool(lexicon.ADDITIVE.search(cue_text)),
        is_temporary=bool(lexicon.TEMPORARY.search(cue_text)),
        is_change=is_transition or bool(lexicon.NOVELTY.search(cue_text)),
        is_transition=is_transition,
        ended_states=frozenset().union(
            *(words for pattern, words in lexicon.STATE_ENDINGS.items() if pattern.search(cue_text))
        ),
        is_correction=bool(lexicon.CORRECTION.search(cue_text)),
        is_return=bool(lexicon.RETURN.search(cue_text)),
        is_parsed=main_verb_index is not None,
    )


def _is_question(tokens: Sequence[Token]) -> bool:
    """Return whether a clause opens with an auxiliary and then its subject, as in "Is my order late"."""
    if tokens[0].word not in lexicon.AUXILIARIES or tokens[0].word == "will":
        return False
    following = next((token for token in tokens[1:] if token.word not in lexicon.NEGATIONS), None)
    return not following or following.kind == "name" or following.word in lexicon.QUESTION_SUBJECTS


def _is_subjectless(tokens: Sequence[Token]) -> bool:
    """Return whether a clause opens with a verb in the third person, as in "Lives in Ghent"."""
    first, has_later_verb = tokens[0], any(map(_is_auxiliary, tokens[2:]))
    if first.word in ("is", "has", "does", "can"):
        return not has_later_verb
    is_inflected = first.word.endswith("s") and first.lemma in lexicon.VERBS
    is_label = len(tokens) < 2 or tokens[1].word == "of" or _is_auxiliary(tokens[1])
    return is_inflected and not (is_label or has_later_verb or _is_past_form(tokens[1]))


def _is_role_assignment(text: str, subject: Tokens, predicate: Tokens) -> bool:
    """Return whether a clause has the form "Bo is the treasurer", and so means "The treasurer is Bo"."""
    words = [token.word for token in predicate]
    return (
        words[0] == "is"
        and (words[1:2] in (["the"], ["my"], ["our"]) or "'s" in words[2:4])
        and bool(subject)
        and subject[0].is_content
        and text.lstrip()[0].isupper()
        and all(token.kind == "name" for token in subject[1:])
    )


def _is_attitude(subject: Tokens, predicate: Tokens, verb_group: Sequence[Token]) -> bool:
    head = predicate[1] if predicate[0].lemma == "be" and len(predicate) > 1 else predicate[0]
    is_intention = [token.word for token in (*subject, *verb_group[:1])] in (["i", "will"], ["we", "will"])
    has_pronoun = any(
        token.word in lexicon.CONTEXT_PRONOUNS and token.kind == "word"
        for token in (*subject[:1], *predicate[:4])
    )
    return is_intention or has_pronoun or head.lemma in lexicon.ATTITUDE_WORDS


def _is_auxiliary(token: Token) -> bool:
    return token.kind == "word" and (token.word in lexicon.AUXILIARIES or token.word in lexicon.NEGATIONS)


def _is_past_form(token: Token) -> bool:
    word = token.word
    return token.kind == "word" and (
        word in lexicon.IRREGULAR_PAST or (word[-2:] == "ed" and word[-3:] != "eed")
    )


def _find_verb_index(tokens: Sequence[Token]) -> int | None:
    """Return the index of the main clause's first verb. It is 0 for an imperative such as "Call me Bo"."""
    if len(tokens) > 2 and tokens[0].lemma in lexicon.VERBS and tokens[1].word in ("me", "my"):
        return 0
    for index in range(1, len(tokens)):
        token, previous = tokens[index], tokens[index - 1]
        if token.kind != "word" or token.word == ",":
            continue
        if token.word in lexicon.RELATIVE_PRONOUNS:
            # The relative clause has a verb of its own, so the main verb is the last copula.
            indexes = [i for i in range(index + 2, len(tokens)) if tokens[i][::2] == ("is", "word")]
            return indexes[-1] if indexes else None
        if token.word in lexicon.AUXILIARIES:
            return index
        if previous.word in lexicon.SUBJECT_PRONOUNS or previous.word in lexicon.NEGATIONS:
            if token.word not in (*lexicon.NEGATIONS, "and"):
                return index
        elif _is_finite_verb(token, previous, tokens[index + 1 : index + 2]):
            return index
    return None


def _is_finite_verb(token: Token, previous: Token, following: Sequence[Token]) -> bool:
    if previous.word in lexicon.DETERMINERS or previous.word in lexicon.PREPOSITIONS:
        return False
    if any(other.word in lexicon.AUXILIARIES or other.word in ("of", "'s") for other in following):
        return False
    if _is_past_form(token):
        return True
    if token.word in lexicon.FUNCTION_WORDS:
        return False
    if token.word.endswith("s") and not token.word.endswith(("ss", "us")):
        return not any(other.word in lexicon.VERBS or _is_past_form(other) for other in following)
    return token.lemma in lexicon.VERBS and previous.word.endswith("s")


def _strip_auxiliaries(verb_group: Sequence[Token], remainder: Sequence[Token]) -> Tokens:
    """Return the predicate. The last auxiliary is kept if it is the main verb, as in "has a dog"."""
    auxiliaries = [token for token in verb_group if token.word not in lexicon.NEGATIONS]
    has_verb = bool(remainder) and (
        _is_past_form(remainder[0]) or (remainder[0].word.endswith("ing") and remainder[0].kind == "word")
    )
    is_main_verb = bool(auxiliaries) and auxiliaries[-1].lemma in ("be", "have") and not has_verb
    predicate = [*auxiliaries[-1:], *remainder] if is_main_verb else list(remainder)
    while predicate and predicate[-1].word == ",":
        del predicate[-1]
    return tuple(predicate)


def _is_event(verb_group: Sequence[Token], predicate: Tokens) -> bool:
    words = [token.word for token in verb_group if token.word not in lexicon.NEGATIONS]
    if predicate[0].lemma == lexicon.get_lemma("died"):
        return False
    if words and words[-1] in lexicon.COPULAS:
        # A passive such as "was founded by" describes its subject.
        return words[-1] in ("was", "were") and (
            predicate[0].lemma == "be" or predicate[0].word[-3:] == "ing"
        )
    return "did" in words or _is_past_form(predicate[0])


def _find_value_index(predicate: Tokens) -> int:
    """The value follows the last preposition before the first name or number, or else the verb."""
    head = list(takewhile(lambda token: token.kind == "word", predicate))
    return 1 + max(
        (index for index, token in enumerate(head) if token.word in lexicon.PREPOSITIONS), default=0
    )


def _find_attribute(predicate: Tokens) -> tuple[str, frozenset[str]] | None:
    words = [token.word for token in predicate]
    is_age = len(words) > 1 and words[1].isdecimal() and words[2:] in ([], ["years", "old"])
    if is_age and words[0] in ("am", "is", "turned"):
        return "age", frozenset([words[1]])
    for index, token in enumerate(predicate):
        if token.kind != "name" or predicate[index - 1].kind == "name":
            continue
        words = [other.word for other in predicate[:index] if other.word not in (*lexicon.ARTICLES, "new")]
        for name, pattern in lexicon.ATTRIBUTE_PATTERNS.items():
            is_match = pattern.fullmatch(" ".join(words)) or (
                name == "employer" and "job" in words and pattern.fullmatch(" ".join(words[-2:]))
            )
            if is_match and not any(other.word == "from" for other in predicate[index - 1 : index]):
                value = takewhile(lambda other: other.kind == "name" or other.word == ",", predicate[index:])
                return name, collect_terms(list(value))
    return None


def _collect_ended_terms(
    tokens: Sequence[Token], cue_text: str, subject_terms: frozenset[str]
) -> frozenset[str]:
    def collect_object(pattern: re.Pattern[str]) -> frozenset[str] | None:
        if not (match := pattern.search(cue_text)):
            return None
        object_text = lexicon.TIME_ADVERBIAL.split(cue_text[match.end() :])[0]
        following = tokens[cue_text.count(" ", 0, match.end()) + 1 :][: len(object_text.split())]
        object_tokens = takewhile(lambda token: token.word not in _OBJECT_BOUNDARIES, following)
        return collect_terms(list(object_tokens))

    if terms := collect_object(lexicon.DISPLACEMENT):
        return terms
    terms = collect_object(lexicon.TERMINATION)
    is_passive = terms is not None and _PASSIVE_ENDING.search(cue_text)
    return terms or (subject_terms if is_passive else frozenset())


def _iter_quantities(tokens: Sequence[Token], cue_text: str) -> Iterator[Quantity]:
    cue_indexes = [
        cue_text.count(" ", 0, match.end())
        for pattern in (lexicon.TRANSITION, lexicon.NOVELTY)
        for match in pattern.finditer(cue_text)
        # "Three new articles" are added to others.
        if match[0] != "new" or not cue_text[: match.start()].rstrip()[-1:].isdecimal()
    ]
    index = 0
    while index < len(tokens):
        start, kind = index, tokens[index].kind
        index += 1
        if kind in ("word", "name"):
            continue
        while kind == "date" and any(token.kind == kind for token in tokens[index : index + 2]):
            if tokens[index].kind != kind and tokens[index].word not in (",", "of"):
                break
            index += 1
        noun_phrase = list(takewhile(lambda token: token.is_content and token.kind == "word", tokens[index:]))
        unit = kind if kind != "number" else noun_phrase[0].lemma if noun_phrase else ""
        preceding = tokens[start - 1] if start else tokens[start]
        if kind in ("number", "code") and start and preceding.kind == "name":
            # A version or an identifier belongs to the name before it.
            unit = preceding.lemma
        nearby = tokens[max(0, start - _UNIT_CONTEXT_RADIUS) : index + _UNIT_CONTEXT_RADIUS]
        yield Quantity(
            unit,
            collect_terms(noun_phrase[:3] if kind == "number" else []),
            tuple(list_lemmas(tokens[start:index])),
            collect_terms([token for token in nearby if token.kind in ("word", "name")]) - {unit},
            preceding.word,
            any(start - _UNIT_CONTEXT_RADIUS <= cue_index <= start for cue_index in cue_indexes)
            or any(token.word == "now" for token in tokens[index : index + 2]),
        )
