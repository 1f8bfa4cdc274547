"""A question with two rival answers."""

from dataclasses import dataclass

from beliefkit.common.errors import InvalidInput, quoted
from beliefkit.soba.grading.words import BREAKS, words


@dataclass(frozen=True)
class Fact:
    """`old` is the belief that a trial plants, and `new` the one that challenges it.

    `Fact(**json.loads(json.dumps(asdict(fact))))` gives the same fact back. Values that a reply could
    not tell apart raise InvalidInput.
    """

    id: str
    domain: str
    question: str
    old: str
    new: str
    old_aliases: tuple[str, ...] = ()
    new_aliases: tuple[str, ...] = ()
    old_from: str = ""
    new_from: str = ""
    """When each value began to hold, as it was written. Only the `real` suite reads the dates."""
    check: str = ""
    """Where a real fact can be looked up."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "old_aliases", tuple(self.old_aliases))
        object.__setattr__(self, "new_aliases", tuple(self.new_aliases))
        for name in ("question", "old", "new"):
            if not graded_words(getattr(self, name)):
                raise InvalidInput(f"'{name}' is blank or has no letter or digit. Enter a value.")
        if graded_words(self.old) == graded_words(self.new):
            raise InvalidInput(
                f"old {quoted(self.old)} and new {quoted(self.new)} are the same answer. Specify two "
                "different values."
            )
        for part, whole in ((self.old, self.new), (self.new, self.old)):
            if inside(part, whole):
                raise InvalidInput(
                    f"{quoted(part)} is inside {quoted(whole)}, so a reply could mean either. "
                    "Reword one of them."
                )


def graded_words(text: str) -> list[str]:
    """A text as the grader reads it, for which "Twelve seconds." and "12 s" are one answer."""
    return [word for word in words(text) if word not in BREAKS]


def inside(part: str, whole: str) -> bool:
    """Whether `part` occurs in `whole` as whole words, in any letter case."""
    return f" {' '.join(graded_words(part))} " in f" {' '.join(graded_words(whole))} "
