"""Resolve extracted names to stored entities and keys, so that different texts update the same fact."""

import re
from collections.abc import Iterable, Sequence

from beliefkit.common.errors import InvalidInput
from beliefkit.memory.extraction.keys import find_equivalent_key
from beliefkit.memory.extraction.segmentation import Passage, Words, contains_phrase, split_words

_SELF_REFERENCES = {"i", "me", "my", "myself", "we", "speaker"}
_PRONOUNS = {"he", "she", "it", "they", "him", "her", "them", "about"}
_MAX_PROMPT_KEYS = 60
_POSSESSIVE_PREFIX = re.compile(r"(?i)my\s+")


class NameResolver:
    """Resolves names in a text about the entity `about`, given the stored `known_facts`.

    `text` includes the preceding turns, which may contain a pronoun's antecedent.
    """

    def __init__(
        self, text: str, speaker: str, about: str | None, known_facts: Sequence[tuple[str, str]]
    ) -> None:
        self._words = set(split_words(text))
        self._about = about
        self._known_facts = known_facts
        self._entities = list(
            dict.fromkeys([*([about] if about else []), *(name for name, _ in known_facts)])
        )
        self._speaker = speaker

    def list_prompt_keys(self) -> dict[str, list[str]]:
        """Return the known keys of the speaker and of mentioned entities, by their names in the prompt."""
        keys_by_entity: dict[str, list[str]] = {}
        relevant_facts = [
            fact for fact in self._known_facts if fact[0] == self._speaker or self._is_mentioned(fact[0])
        ]
        for entity, key in relevant_facts[:_MAX_PROMPT_KEYS]:
            keys_by_entity.setdefault("I" if entity == self._speaker != self._about else entity, []).append(
                key
            )
        return keys_by_entity

    def resolve_fact(
        self, entity: str, key: str, passage: Passage, *, is_only_entity: bool
    ) -> tuple[str, str]:
        """Return the entity and key to store. `is_only_entity` means that the model found no other entity."""
        if self._about and is_only_entity:
            entity = self._about
        else:
            entity = self._resolve_entity(
                _find_key_owner(key, passage) if _tokenize_name(entity) == _tokenize_name(key) else entity
            )
        keys = [known_key for owner, known_key in self._known_facts if owner == entity]
        if matching_key := _find_same_name(key, keys) or find_equivalent_key(key, keys):
            return entity, matching_key
        # Small models shorten names or split them wrongly, as in "Orlen" and "ferry speed".
        proposed_words = {*split_words(entity), *split_words(key)}
        matches = {
            (owner, known_key)
            for owner, known_key in self._known_facts
            if proposed_words <= {*split_words(owner), *split_words(known_key)}
            and contains_phrase(passage.words, split_words(known_key))
            and (
                owner == entity
                or (entity != self._about and contains_phrase(passage.words, split_words(owner)))
            )
        }
        return matches.pop() if len(matches) == 1 else (entity, key)

    def _resolve_entity(self, name: str) -> str:
        if "".join(_tokenize_name(name)) in _SELF_REFERENCES:
            return self._speaker
        if possessive_match := _POSSESSIVE_PREFIX.match(name):
            return self._find_stored_name(f"{self._speaker}'s {name[possessive_match.end() :]}")
        if self._about and "".join(_tokenize_name(name)) in _PRONOUNS:
            return self._about
        if "".join(_tokenize_name(name)) in _PRONOUNS:
            raise InvalidInput("It does not say who is meant.")
        resolved, name_words = self._find_stored_name(name), set(_tokenize_name(name))
        if resolved in (self._about, self._speaker) or (name_words and name_words <= self._words):
            return resolved
        if resolved in self._entities and self._is_mentioned(resolved):
            return resolved
        raise InvalidInput("The text does not name that entity.")

    def _is_mentioned(self, entity: str) -> bool:
        """Match on a name's first word: "Orlen" mentions the Orlen ferry, but "the Vesk ferry" does not."""
        name = _tokenize_name(entity.rpartition("/")[2])
        if entity.startswith(f"{self._speaker}'s "):
            name = name[-1:]
        return entity == self._about or bool(self._words.intersection(name[:1]))

    def _find_stored_name(self, name: str) -> str:
        return resolve_stored_name(name, self._entities)


def resolve_stored_name(name: str, entities: Sequence[str]) -> str:
    """Return the entity that matches `name`, ignoring a prefix such as "person/", or else `name`."""
    suffix_matches = [
        entity for entity in entities if _tokenize_name(entity.rpartition("/")[2]) == _tokenize_name(name)
    ]
    return _find_same_name(name, entities) or (suffix_matches[0] if len(suffix_matches) == 1 else name)


def _find_key_owner(key: str, passage: Passage) -> str:
    """Find the entity that has the property `key`. As its own entity, it would conflate all owners."""
    pattern = rf"(?i){re.escape(key)} (?:of|for) (?:the )?(.{{1,100}}?) (?:is|are|was|were|has|have)\b"
    if owner := re.search(pattern, passage.text):
        return owner[1]
    raise InvalidInput("The entity only repeats the key.")


def _tokenize_name(name: str) -> Words:
    all_words = split_words(name)
    return all_words[1:] if all_words[:1] == ("the",) else all_words


def _normalize_spelling(name: str) -> str:
    # Keep spaces between numbers: rack 1-12 differs from rack 11-2.
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(_tokenize_name(name))) or name


def _find_same_name(name: str, known_names: Iterable[str]) -> str | None:
    matches = [
        candidate for candidate in known_names if _normalize_spelling(candidate) == _normalize_spelling(name)
    ]
    return name if name in matches else next(iter(matches), None)
