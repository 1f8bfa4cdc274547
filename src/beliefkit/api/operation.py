"""The descriptor that turns a request class into a blocking method and an async method."""

import inspect
from collections.abc import Callable, Coroutine
from functools import cached_property
from typing import Any, Concatenate, Generic, ParamSpec, cast, overload

from beliefkit.api.requests.base import Request, ResultT, get_result_type

ParametersT = ParamSpec("ParametersT")


class AsyncExecutor:
    """Base class on which every `Operation` is a coroutine function."""


class Operation(Generic[ParametersT, ResultT]):
    """A method that builds a request from its arguments and passes it to `self.execute_request`.

    Attribute access gives an ordinary function with the signature and docstring of the request class, so
    `help`, `inspect.signature` and type checkers treat it like a hand-written method.
    """

    def __init__(self, request_type: Callable[ParametersT, Request[ResultT]]) -> None:
        self.request_type = cast(type[Request[ResultT]], request_type)

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner, name

    @overload
    def __get__(self, instance: None, owner: type) -> Callable[Concatenate[Any, ParametersT], Any]: ...

    @overload
    def __get__(
        self, instance: AsyncExecutor, owner: type
    ) -> Callable[ParametersT, Coroutine[Any, Any, ResultT]]: ...

    @overload
    def __get__(self, instance: object, owner: type) -> Callable[ParametersT, ResultT]: ...

    def __get__(self, instance: object, owner: type) -> Any:
        function = self._async_function if issubclass(owner, AsyncExecutor) else self._blocking_function
        return function.__get__(instance, owner)

    # The functions are built on first use, so that a command pays only for the methods that it calls.
    @cached_property
    def _blocking_function(self) -> Any:
        def call_method(executor: Any, /, *args: Any, **kwargs: Any) -> Any:
            return executor.execute_request(self._build_request(args, kwargs))

        return self._copy_metadata(call_method)

    @cached_property
    def _async_function(self) -> Any:
        async def call_method(executor: Any, /, *args: Any, **kwargs: Any) -> Any:
            return await executor.execute_request(self._build_request(args, kwargs))

        return self._copy_metadata(call_method)

    def _build_request(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Request[ResultT]:
        try:
            return self.request_type(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self._name}(){str(error).partition('()')[2]}") from None

    def _copy_metadata(self, function: Any) -> Any:
        signature = inspect.signature(self.request_type.__init__)
        result_type = get_result_type(self.request_type)
        function.__signature__ = signature.replace(return_annotation=result_type)
        function.__annotations__ = {
            name: parameter.annotation for name, parameter in signature.parameters.items() if name != "self"
        } | {"return": result_type}
        function.__name__, function.__qualname__ = self._name, f"{self._owner.__qualname__}.{self._name}"
        function.__module__, function.__doc__ = self._owner.__module__, self.request_type.__doc__
        return function
