"""Check a request's arguments against the caller's permissions, and add those that the server supplies."""

from dataclasses import MISSING
from typing import Any

from beliefkit.api.requests.base import Request, get_fields
from beliefkit.api.requests.settings import ConfigRequest
from beliefkit.api.requests.writes import RememberRequest, RetractRequest, WriteManyRequest
from beliefkit.api.routes import Permission, Route
from beliefkit.common import limits
from beliefkit.common.errors import Forbidden, InvalidInput
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.batches import add_error_context
from beliefkit.memory.reads.reply_size import check_verdict_sizes
from beliefkit.memory.store import get_session_factory
from beliefkit.memory.writes.config import check_setting_name, check_setting_value
from beliefkit.models.protocol import Model
from beliefkit.server.auth import CallerAccess
from beliefkit.server.permissions import Access

Arguments = dict[str, Any]


async def require_admin(access: CallerAccess) -> None:
    """A FastAPI dependency, so that a missing permission is reported before an invalid field."""
    access.require_admin()


def require_any_source(access: Access) -> None:
    if access.sources is not None:
        raise Forbidden(
            Message(
                "A file can contain claims of any source, so this requires a token created with ",
                Parameter("any_source", True),
                ".",
            )
        )


def reject_model_setting(name: object, value: object) -> None:
    """Reject a setting that names a model, which would make the server load a path or repository."""
    setting = check_setting_name(name)
    if setting != "policy" and check_setting_value(setting, value) is not None:
        raise Forbidden(
            f"Over HTTP the {setting} can only be set to none. To choose a model, run beliefkit config "
            "or beliefkit import on the database."
        )


def authorize_arguments(route: Route, access: Access, arguments: Arguments, model: Model | None) -> Arguments:
    """Return the arguments with which to execute the request of `route`.

    Args:
        route: The route that was called. `require_admin` has already run if it needs an admin token.
        access: The caller's permissions.
        arguments: The validated fields, by their Python names.
        model: The server's model, for `remember`.

    Raises:
        Forbidden: The caller may not execute the request with these arguments.
    """
    request_type = route.request_type
    if route.name == "rule":
        return _authorize_claim(access, arguments | {"force": True})
    if request_type is WriteManyRequest:
        return arguments | {"claims": _authorize_claims(access, arguments["claims"])}
    if request_type is RememberRequest:
        return _authorize_remember(access, arguments, model)
    if request_type is RetractRequest:
        if not arguments["ruling"]:
            return arguments | {"source": access.resolve_source(arguments["source"])}
        # An admin may replace any source's ruling, and so may also withdraw it.
        access.require_admin()
    elif route.permission is Permission.SOURCE:
        return _authorize_claim(access, arguments)
    elif route.permission is Permission.ADMIN_ANY_SOURCE:
        require_any_source(access)
    elif route.permission is Permission.SERVICE:
        access.require_service_token()
    elif request_type is ConfigRequest and route.method == "POST":
        reject_model_setting(arguments["name"], arguments["value"])
    elif "facts" in arguments:
        return arguments | {"facts": list(map(vars, arguments["facts"]))}
    return arguments


def build_request(request_type: type[Request[Any]], arguments: Arguments) -> Request[Any]:
    """Build a request from field values, without `__init__`, whose parameters may be variadic."""
    request = object.__new__(request_type)
    fields = get_fields(request_type).values()
    vars(request).update({field.name: field.default for field in fields if field.default is not MISSING})
    vars(request).update(arguments)
    return request


def _authorize_claim(access: Access, claim: Arguments) -> Arguments:
    if claim.get("force") or claim.get("overwrite"):
        access.require_admin()
    if claim.get("depends_on"):
        claim = claim | {"depends_on": list(map(vars, claim["depends_on"]))}
    return access.resolve_attribution(claim)


def _authorize_claims(access: Access, claims: list[Any]) -> list[Arguments]:
    authorized_claims = []
    for index, claim in enumerate(claims):
        with add_error_context("claims", index):
            authorized_claims.append(_authorize_claim(access, vars(claim)))
    check_verdict_sizes(get_session_factory(access.store), authorized_claims)
    return authorized_claims


def _authorize_remember(access: Access, arguments: Arguments, model: Model | None) -> Arguments:
    if arguments["timeout"] > limits.MODEL_TIMEOUT_SECONDS:
        raise InvalidInput(f"Over HTTP, `timeout` must be at most {limits.MODEL_TIMEOUT_SECONDS} seconds.")
    arguments = access.resolve_attribution(arguments)
    if arguments["user"] is not None:
        access.require_named_user()
    if model is None:
        raise InvalidInput(
            "This server has no model to remember with. Start it with: beliefkit serve --model."
        )
    return arguments | {"model": model}
