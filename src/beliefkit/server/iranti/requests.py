"""Request models for Iranti's clients, with its server's limits. JSON field names are camelCase."""

from itertools import islice
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from beliefkit.memory.core.validation import check_value

_MAX_UNKNOWN_FIELDS = 5


def _build_length_validator(field: str, max_length: int) -> AfterValidator:
    def check_length(value: Any) -> Any:
        if len(check_value(value, field)) > max_length:
            raise ValueError(f"The {field} is over {max_length:,} characters as JSON. Shorten it.")
        return value

    return AfterValidator(check_length)


Entity = Annotated[
    str, Field(max_length=200, pattern=r"^[A-Za-z0-9_-]+/[A-Za-z0-9_/-]+$", examples=["person/ada"])
]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Source = Annotated[Name, Field(examples=["hr"])]
Agent = Annotated[Name, Field(examples=["scribe"])]
Confidence = Annotated[float, Field(ge=0, le=100, examples=[80])]
Proportion = Annotated[float, Field(ge=0, le=1)]
Properties = Annotated[dict[str, Any], _build_length_validator("properties field", 10_000)]


class QueryModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class BodyModel(QueryModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _limit_unknown_fields(cls, data: Any) -> Any:
        """Drop excess unknown fields. pydantic would build an error for each, and only a few are shown."""
        if not isinstance(data, dict):
            return data
        known_fields = {field.alias for field in cls.model_fields.values()}
        unknown_fields = islice((name for name in data if name not in known_fields), _MAX_UNKNOWN_FIELDS)
        return {name: data[name] for name in (*known_fields.intersection(data), *unknown_fields)}


class Write(BodyModel):
    entity: Entity
    key: str = Field(max_length=100, pattern=r"^[A-Za-z0-9_-]+$", examples=["employer"])
    value: Annotated[Any, _build_length_validator("value", 100_000), Field(examples=["MIT"])]
    summary: str = Field(max_length=500, examples=["Ada works at MIT."])
    confidence: Confidence
    source: Source
    agent: Agent
    properties: Properties | None = None
    valid_from: str | None = Field(None, max_length=50)
    request_id: str | None = Field(None, max_length=100)


class Ingest(BodyModel):
    entity: Entity
    content: str = Field(examples=["Ada works at MIT."])
    source: Source
    confidence: Confidence
    agent: Agent


class Relate(BodyModel):
    from_entity: Entity
    relationship_type: str = Field(max_length=100, examples=["WORKS_AT"])
    to_entity: Entity = Field(examples=["org/mit"])
    created_by: Agent
    properties: Properties | None = None


class Register(BodyModel):
    agent_id: Agent
    name: str = Field(examples=["Scribe"])
    description: str = Field(examples=["Writes down what HR says."])
    capabilities: list[str] = Field(examples=[["write"]], fail_fast=True)
    model: str | None = None
    properties: Properties | None = None


class Assign(BodyModel):
    team_id: Name = Field(examples=["people"])


class HistoryOptions(QueryModel):
    include_expired: bool = Field(default=False, description="Has no effect: nothing expires.")
    include_contested: bool = True


class LookupOptions(HistoryOptions):
    as_of: str | None = None


class SearchOptions(QueryModel):
    query: str = Field(pattern=r"\S", examples=["ada"])
    limit: int = Field(10, ge=1, le=50)
    entity_type: str | None = None
    entity_id: str | None = None
    lexical_weight: Proportion = 0.45
    vector_weight: Proportion = 0.55
    min_score: Proportion = 0
