"""English word classes. A set of lemmas matches every inflection of its words."""

import re
from functools import lru_cache

from Stemmer import Stemmer


def _split_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _split_pairs(text: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in text.split())


IRREGULAR_PAST = _split_pairs("""
    was:be were:be been:be had:have did:do done:do went:go gone:go got:get gotten:get gave:give given:give
    born:born
    took:take taken:take made:make bought:buy sold:sell left:leave lost:lose ate:eat eaten:eat drank:drink
    drove:drive driven:drive wrote:write written:write ran:run met:meet paid:pay sent:send spent:spend
    won:win saw:see seen:see came:come became:become began:begin begun:begin broke:break grew:grow
    grown:grow rose:rise risen:rise fell:fall fallen:fall flew:fly flown:fly taught:teach told:tell said:say
    built:build found:find held:hold kept:keep wore:wear worn:wear spoke:speak spoken:speak slept:sleep
    woke:wake chose:choose chosen:choose brought:bring knew:know felt:feel swam:swim sang:sing rode:ride
    led:lead
    """)
UNINFLECTED_PAST = _split_words("read put set hit cost bet")
_SYNONYMS = _split_pairs("""
    am:be is:be are:be has:have does:do goes:go love:like enjoy:like adore:like favorite:favourite
    color:colour due:deadline boss:manager supervisor:manager apartment:flat kilo:kg kilogram:kg hr:hour
    min:minute loves:like enjoys:like adores:like kilos:kg kilograms:kg hrs:hour mins:minute earn:salary
    earns:salary
    """)


@lru_cache(maxsize=1 << 15)
def get_lemma(word: str) -> str:
    """Return the stem that the lowercase `word` shares with its inflections and closest synonyms."""
    base = _SYNONYMS.get(word) or IRREGULAR_PAST.get(word, word)
    return str(Stemmer("english", 0).stemWord(base)) if base.isalpha() else base


def _split_lemmas(text: str) -> frozenset[str]:
    return frozenset("_".join(map(get_lemma, phrase.split("_"))) for phrase in text.split())


FIRST_PERSON = _split_words("i me my mine myself we us our ours")
SUBJECT_PRONOUNS = _split_words("i we you he she it they")
ANAPHORS = _split_words("he she it they his her its their this that these those there which you your")
"""Words whose referent is outside the statement, so that two uses may mean different things."""
QUESTION_SUBJECTS = SUBJECT_PRONOUNS | ANAPHORS | _split_words("the my our anyone someone")
"""Words that make a clause a question if they follow its opening auxiliary."""
PARTICLES = _split_words("out back up down")
"""In a subject, these tell two things apart, as in "the flight out" and "the flight back"."""
ARTICLES = _split_words("a an the")
DETERMINERS = ARTICLES | _split_words("my our your his her its their this these those some any 's")
PREPOSITIONS = _split_words("""
    in on at to for of by with from as about into over under until till after before during since per near
    """)
RELATIVE_PRONOUNS = _split_words("that where who which when whose")
COPULAS = _split_words("am is are was were be been")
AUXILIARIES = COPULAS | _split_words("has have had do does did will can shall must")
NEGATIONS = _split_words("not never no")
ADVERBS = _split_words("""
    kinda pretty basically specifically especially mostly probably somewhat
    now just recently really actually already currently also still finally very usually always often again
    anymore longer officially only even quite truly definitely absolutely ever yet instead please so well
    """)
FUNCTION_WORDS = (
    FIRST_PERSON
    | ANAPHORS
    | DETERMINERS
    | PREPOSITIONS
    | RELATIVE_PRONOUNS
    | AUXILIARIES
    | NEGATIONS
    | ADVERBS
    | _split_words("""
        and or but because if then than up out off back down more new all being him them what how why too
        trying try want need help sure make get got
        """)
)

NUMBER_WORDS = _split_pairs("""
    one:1 two:2 three:3 four:4 five:5 six:6 seven:7 eight:8 nine:9 ten:10 eleven:11 twelve:12 fifteen:15
    twenty:20 thirty:30 forty:40 fifty:50 hundred:100 once:1 twice:2
    """)
ORDINAL_WORDS = _split_words("first second third fourth fifth sixth seventh eighth ninth tenth")
MONTHS = _split_words("""
    january february march april may june july august september october november december jan feb mar apr
    jun jul aug sep sept oct nov dec
    """)
MONTH_LEMMAS = frozenset(map(get_lemma, MONTHS))
WEEKDAYS = _split_words("monday tuesday wednesday thursday friday saturday sunday")

ACCUMULATING_VERBS = _split_lemmas("""
    like hate dislike know have own speak visit use play read watch buy want need wish eat drink take teach
    learn study support contain include follow attend manage wear collect cook sell make write see meet go
    do listen travel volunteer subscribe offer provide accept handle help fear miss avoid keep grow practise
    practice think feel believe say try plan look stop serve carry allow require depend prefer understand
    recommend admire call send love get
    """)
"""Verbs of which one subject usually has several objects."""
ACCUMULATING_WORDS = _split_lemmas("""
    allergic intolerant afraid scared interested good bad fond keen fluent familiar friend member fan
    skilled brother sister sibling son daughter child kid cousin aunt uncle colleague coworker neighbour
    neighbor pet hobby interest skill allergy client customer goal available open closed worried excited
    responsible
    """)
"""Nouns and adjectives of which one subject often has several values."""
SINGLE_VALUED_NOUNS = _split_lemmas("""
    favourite preferred default primary main current name surname nickname address email password status
    title role job occupation colour size timezone version username state priority
    """)
"""Words that give a noun phrase one value, even if the value is not a name or a number."""
SINGLE_VALUED_PREDICATES = _split_lemmas("""
    call name due born_in born_on die_in die_on marry_to engaged_to located_in headquartered_in assign_to
    play_for bank_with bank_at study_at major_in work_as schedule_for hold_in due_on due_by due_in expire_in
    expire_on arrive_on commute_by belong_to own_by stay_at
    """)
MEASURE_NOUNS = _split_lemmas("""
    price cost deadline date time number population size count amount rate total level length
    """)
"""Nouns that name a quantity of a subject, and so do not make it another subject."""
ATTITUDE_WORDS = _split_lemmas("""
    try want need think wonder struggle guess notice hear understand believe feel sure unsure curious worried
    stuck confused concerned nervous mean let
    """)
"""Words that open a wish, an attempt or a doubt, and not a fact about the subject."""
CONTEXT_PRONOUNS = _split_words("it them this that these those him which there here how what where why")
FREQUENCY_WORDS = _split_lemmas("every each daily weekly monthly day week month morning evening night")
OPINION_VERBS = _split_lemmas("like hate dislike miss prefer admire recommend")
VERBS = ACCUMULATING_VERBS | _split_lemmas("""
    live work run cost start end open close leave arrive weigh report drive move expire belong begin last
    pay
    """)
CONTRASTS = tuple(
    _split_words(group)
    for group in (
        "open closed resolved shut reopened",
        "broken fixed repaired working",
        "enabled disabled",
        "active inactive suspended",
        "online offline",
        "public private",
        "pending approved rejected accepted declined",
        "paid unpaid overdue",
        "available unavailable",
        "employed unemployed retired",
        "single married engaged divorced widowed separated",
        "vegan vegetarian pescatarian",
        "alive dead",
        "full-time part-time",
        "red orange yellow green blue purple pink brown black white grey gray silver",
    )
)
"""Groups of states that exclude each other."""

ATTRIBUTE_PATTERNS = {
    name: re.compile(pattern)
    for name, pattern in {
        "residence": r"(?:lives?|living|resides?|based|settled) in|(?:moved|relocated) (?:back |from .+ )?to",
        "employer": r"(?:works?|working|job|position|role|started) (?:at|for)|(?:employed|hired) by",
        "manager": r"(?:reports?|reporting) to",
        "car": r"drives?|driving",
        "name": r"call me|go(?:es)? by",
    }.items()
}
"""Phrases that precede a name, and give the same single-valued attribute of their subject."""


def _compile_phrases(text: str) -> re.Pattern[str]:
    """Compile a pattern that matches any of the comma-separated patterns in `text` as whole words."""
    alternatives = "|".join(re.split(r",\s+", text.strip()))
    return re.compile(rf"\b(?:{alternatives})\b")


HYPOTHETICAL = _compile_phrases(r"""
    if, might, maybe, perhaps, would, could, should, whether, suppose, hope, hoping, wish, may(?= [a-z]),
    thinking (?:of|about), considering \w+ing, plan(?:s|ning)? to, almost \w+ed, nearly \w+ed,
    (?:wants?|needs?|trying|tried|about|going) to (?:move|quit|leave|stop|sell|switch|change|cancel|give up)
    """)
HISTORICAL = _compile_phrases(r"""
    (?<!got )(?<!get )(?<!am )(?<!is )used to, formerly, previously, originally, back then, years ago,
    as a (?:child|kid), ^.+ when i was
    """)
TEMPORARY = _compile_phrases(r"""
    not (?!.*\b(?:any ?more|longer)\b).+ (?:today|tonight|this (?:morning|evening|week(?:end)?)),
    for (?:today|tonight|the (?:day|night|weekend))$
    """)
"""Phrases that make a negation or an ending an exception, after which the earlier state holds again."""
ADDITIVE = _compile_phrases("also, too$, as well, another, in addition, additionally, both, still, besides")
CORRECTION = _compile_phrases("instead(?! of), ^actually, ^correction, from now on, turns out")
"""Cues that a statement replaces an earlier one, even if the two could both hold."""
TRANSITION = _compile_phrases(r"""
    updated, changed, switched, moved, relocated, transferred, reassigned, renamed, replaced, swapped,
    migrated, (?:up|down)graded, promoted, demoted, became, become, turned, rescheduled, postponed, delayed,
    pushed, extended, shortened, raised, raise, lowered, increased, decreased, reduced, cut, grown, grew,
    rose, risen, fell, fallen, dropped, improved, reached, adjusted, revised, bumped, doubled, halved,
    expanded, shifted, brought forward, (?:went|gone|is|are) (?:up|down), (?:took|taken) over,
    (?:has|have) gone, converted, re(?:painted|issued|branded|wrote|written|built|designed)
    """)
"""Verbs that report a change of value."""
NOVELTY = _compile_phrases(r"""
    now, nowadays, these days, again, from (?:next|this) \w+, new, this year, (?<!get )started,
    began, begun, took a job,
    a total of, so far
    """)
"""Weaker cues, which also accompany a value that is added to others."""
ACQUISITION = _compile_phrases("bought, got, gotten, adopted, acquired")
TERMINATION = _compile_phrases(r"""
    quits?, stopped, (?:gave|given) up(?: on)?, cancell?ed, sold, dropped out of, ditched, abandoned,
    (?:resigned|retired|graduated|withdrew|withdrawn|unsubscribed|back|home|moved (?:out|away)) (?:from|of),
    discontinued, (?:got|gotten) rid of, traded in, called off, recovered from, stepped down (?:as|from),
    (?:am|is|are|came|shaved|took|taken) off, removed, deleted, uninstalled, lost, finished,
    closed(?= (?:my|our|his|her)),
    (?:left|dropped)(?! (?:my|our|his|her|to|by|from)\b)(?!.* (?:at|early|on)\b)
    """)
"""Verbs that end a state. Their object names the state or, in the passive, their subject does."""
RETURN = _compile_phrases("(?<!moved )(?<!relocated )(?:back|home) from")
STAY_VERBS = _split_lemmas("be stay visit travel")
"""A return ends only a state with one of these verbs, and not living or working at that location."""
STATE_ENDINGS = {
    _compile_phrases("(?:broke|broken|split) up, divorced, called off (?:their|our|the) engagement"): (
        _split_lemmas("dating married engaged girlfriend boyfriend wife husband partner")
    ),
    _compile_phrases("retired$, resigned$, laid off, (?:got|was|been) fired, (?:quit|lost) \\w+ job"): (
        _split_lemmas("works employed job")
    ),
    _compile_phrases("(?:got|was|been) hired, (?:got|found|started) a (?:new )?job"): (
        _split_lemmas("unemployed jobless")
    ),
    _compile_phrases("found (?:a|an|my|the)"): _split_lemmas("looking searching"),
}
"""Events that end a state without naming it, and the words by which that state is recognized."""
DISPLACEMENT = _compile_phrases(r"""
    instead of, rather than, in place of, no more, replaced, swapped, (?:took|taken) over from,
    (?:switched|moved|changed|migrated|upgraded|transferred|reassigned|relocated|went)(?: \w+){0,3}? from
    """)
"""Phrases that precede the value that a statement replaces."""
TIME_ADVERBIAL = _compile_phrases(r"""
    (?:last|this) (?:night|week(?:end)?|month|year|spring|summer|autumn|fall|winter|morning|\w+day),
    yesterday, today, these days, nowadays, at the moment, any more, from now on, for good, correction,
    (?:it )?turns out(?: that)?, from (?:next|this) \w+(?: on)?, \w+ (?:day|week|month|year)s? ago
    """)
PAST_TIME = _compile_phrases(r"yesterday, today, last \w+, ago, this morning")
