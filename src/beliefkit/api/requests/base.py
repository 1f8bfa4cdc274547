"""The base class of requests, and the argument types that they share."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import Any, Generic, TypeVar, dataclass_transform, get_args

from beliefkit.api.results import Belief, Claim

ResultT = TypeVar("ResultT")

FilePath = str | os.PathLike[str]
TimeInput = str | datetime | date
ClaimInputs = Iterable[Claim | Mapping[str, Any]]
FactInputs = Iterable[tuple[str, str] | Claim | Belief | Mapping[str, Any]]


@dataclass_transform(eq_default=False)
class Request(Generic[ResultT]):
    """The arguments of one call, whose result has the type `ResultT`.

    Every subclass is a dataclass. Construction validates nothing: the handler does, so that all interfaces
    report the same errors.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Each generated method is compiled at import time, so only `__init__` is generated.
        dataclasses.dataclass(cls, eq=False, repr=False)


def get_result_type(request_type: type[Request[Any]]) -> Any:
    """Return the `ResultT` that `request_type` declares."""
    return get_args(vars(request_type)["__orig_bases__"][0])[0]


def get_fields(request_type: type[Request[Any]]) -> dict[str, dataclasses.Field[Any]]:
    """Return the fields of `request_type` by name, in declaration order."""
    return {field.name: field for field in dataclasses.fields(request_type)}  # type: ignore[arg-type]


def get_arguments(request: Request[Any], *, exclude: Iterable[str] = ()) -> dict[str, Any]:
    """Return a copy of the field values of `request`, without the names in `exclude`."""
    arguments = dict(vars(request))
    for name in exclude:
        del arguments[name]
    return arguments
