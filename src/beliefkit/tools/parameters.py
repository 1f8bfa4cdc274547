"""Types and model-facing descriptions of the tools' parameters.

Values annotated with `SkipValidation` reach the store unchanged, because its error messages name the fix.
"""

from typing import Annotated, Any

from pydantic import Field, SkipValidation, WithJsonSchema

from beliefkit.common import limits

_JSON_TYPES = [
    {"type": "string"},
    {"type": "number"},
    {"type": "boolean"},
    {"type": "array", "items": {}},
    {"type": "object"},
]

# Declared as `str` because the MCP SDK JSON-decodes a string sent for any type that accepts lists or objects,
# which would turn the string "[1]" into a list.
_JsonValue: Any = Annotated[str, SkipValidation]
_StringList = Annotated[list[str], Field(fail_fast=True)]

Entity = Annotated[str, Field(description="What the fact is about, such as person/ada. Case-sensitive.")]
Key = Annotated[str, Field(description="Which property of the entity, such as employer. Case-sensitive.")]
KeyPath = Annotated[
    _StringList, Field(description="The properties to read in turn, such as employer, then city.")
]
OptionalKey = Annotated[str | None, Field(description="One property. Omit it for all of the entity's.")]
Value = Annotated[
    _JsonValue,
    WithJsonSchema({"anyOf": _JSON_TYPES}),
    Field(description="The bare value, such as MIT, not a sentence. Its JSON type is kept."),
]
RetractedValue = Annotated[
    _JsonValue,
    WithJsonSchema({"anyOf": [*_JSON_TYPES, {"type": "null"}]}),
    Field(description="Withdraw only the claims for this value. Omit it for all of the source's."),
]
Source = Annotated[
    str | None,
    Field(
        description="Who said it: the person, document or system, always by the same name. "
        "Required, unless this connection is limited to exactly one source."
    ),
]
Confidence = Annotated[
    float,
    SkipValidation,
    Field(description="How sure the source is, from 0 to 100: 90, not 0.9. Lower it for hearsay or a guess."),
]
ObservedAt = Annotated[str | None, Field(description="When the source said it, if not now. ISO 8601.")]
ValidFrom = Annotated[
    str | None,
    Field(description='When a stated change began, or is planned to begin: 2025-03-01, or "now".'),
]
ValidUntil = Annotated[
    str | None, Field(description="When the value stops holding, as a trip does. ISO 8601.")
]
Also = Annotated[
    bool,
    Field(description="Add the value, or each of a list, to the key's others instead of replacing them."),
]
DependsOn = Annotated[
    list[_StringList] | None,
    Field(
        description="For a conclusion, the [entity, key] of each fact that it was drawn from. "
        "It is suspended while one of them has another value."
    ),
]
Deny = Annotated[bool, Field(description="The source says that this value does not hold. Other values stay.")]
Summary = Annotated[str | None, Field(description="The claim as one sentence, which helps search find it.")]
Metadata = Annotated[dict[str, Any] | None, Field(description="An object to store with it, such as a URL.")]
RequestId = Annotated[
    str | None, Field(description="A unique id for this write. Repeating it records nothing new.")
]
AsOf = Annotated[str | None, Field(description="Return what held at this time instead of now. ISO 8601.")]
Query = Annotated[str, Field(description="A few words or a question. There is no query syntax.")]
EntityFilter = Annotated[str | None, Field(description="Search only this entity's facts.")]
Limit = Annotated[
    int, Field(description=f"The maximum number of results, from 1 to {limits.SEARCH_RESULTS}.")
]
Prefix = Annotated[str | None, Field(description="Only entities whose names begin with this prefix.")]
Since = Annotated[
    str | None, Field(description="Only what was last observed at this time or later. ISO 8601.")
]
ContextEntities = Annotated[
    _StringList | None, Field(description="Entities that always matter, such as the user.")
]
MaxTokens = Annotated[int, Field(description="The maximum length of the result, in tokens.")]
NoteText = Annotated[str, Field(description="The sentence, complete in itself.")]
NotePin = Annotated[
    bool | None,
    Field(description="True keeps it in every context. False unpins the note with this text."),
]
NoteEntity = Annotated[str | None, Field(description="The entity that it is about. Default: the source.")]
