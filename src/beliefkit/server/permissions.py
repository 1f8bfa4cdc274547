"""A caller's permissions, shared by the HTTP and MCP interfaces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from beliefkit.api.results import Token
from beliefkit.common.errors import Forbidden, InvalidInput, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.permissions import can_access_namespace
from beliefkit.memory.core.validation import check_name
from beliefkit.memory.store import Store, bind_token, is_privileged_source


@dataclass(frozen=True)
class Access:
    """`store` is bound to the caller's namespace. `sources` are those it may write as; None allows any."""

    store: Store
    agent: str | None
    sources: Sequence[str] | None
    admin: bool
    read_only: bool = False
    token: Token | None = None

    @classmethod
    def from_token(cls, token: Token, store: Store, namespace: str | None) -> "Access":
        """Return the permissions of `token` in `namespace`, which defaults to the token's own."""
        name = token.namespace if namespace is None else check_name("namespace", namespace)
        if can_access_namespace(token, name):
            store = bind_token(store, token, name)
            return cls(store, token.name, token.sources, token.admin, token.read_only, token)
        if token.prefix is None:
            raise Forbidden(
                f"This token acts only in {quote_value(token.namespace)}, not in {quote_value(name)}."
            )
        scope_message = (
            f"This service token acts in the namespaces that begin with {quote_value(token.prefix)}"
        )
        if namespace is None:
            raise InvalidInput(f"{scope_message}. Specify one as the `namespace`.")
        raise Forbidden(f"{scope_message}, not in {quote_value(name)}.")

    @property
    def has_implicit_sources(self) -> bool:
        """Whether no token or option granted the caller's sources, as with `mcp` without `--source`."""
        return self.sources is None and self.token is None and not self.admin

    def resolve_source(self, source: str | None) -> str:
        """Return the source to write, retract or rule as. `source` may be None if only one is allowed."""
        self.require_writer()
        if source is None:
            if self.sources is not None and len(self.sources) == 1:
                return self.sources[0]
            choices_hint = f", one of: {self._format_allowed_sources()}" if self.sources else ""
            raise InvalidInput(f"The source is missing. Specify who made the claim{choices_hint}.")
        name = check_name("source", source)
        if self.has_implicit_sources and is_privileged_source(self.store, name):
            raise Forbidden(
                f"You may not speak for {quote_value(name)}, which is an owner or has a fixed trust. To "
                "allow that, the user must list it in the server's command, as in: beliefkit mcp --source."
            )
        if self.sources is None or fold_case(name) in (
            fold_case(check_name("source", allowed)) for allowed in self.sources
        ):
            return name
        raise Forbidden(
            f"You may speak only for {self._format_allowed_sources()}, not for {quote_value(name)}."
        )

    def resolve_attribution(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Return a claim's `fields` with the source and agent to record.

        Only a service token may name another agent, since it could create a token with that name.
        """
        source_field = "source" if fields.get("user") is None else "user"
        is_service = self.token is not None and self.token.prefix is not None
        agent = fields.get("agent") if is_service else None
        return {
            **fields,
            source_field: self.resolve_source(fields[source_field]),
            "agent": self.agent if agent is None else agent,
        }

    def require_service_token(self) -> None:
        if self.token is None or self.token.prefix is None:
            raise Forbidden("Only a service token, one made with a prefix, can manage tokens.")
        self.require_writer()

    def require_named_user(self) -> None:
        """Reject a token that could name any user, since a user owns an entity and may erase its facts.

        Service tokens are exempt, since they could create a token for that user.
        """
        if self.sources is None and not (self.admin or (self.token and self.token.prefix is not None)):
            raise Forbidden(
                Message(
                    "A user becomes the owner of an entity, so a token for any source must be an admin's or "
                    "a service's. Pass source instead of user, or create a token with that user in ",
                    Parameter("sources"),
                    ".",
                )
            )

    def require_admin(self) -> None:
        self.require_writer()
        if not self.admin:
            raise Forbidden("This needs an admin token. Make one with: beliefkit tokens create --admin.")

    def require_writer(self) -> None:
        if self.read_only and self.token:
            raise Forbidden("This token is read-only. To change the memory, use another.")
        if self.read_only:
            raise Forbidden(
                "This server is read-only, as with: beliefkit mcp --read-only. To allow writes, restart it "
                "without that option."
            )

    def _format_allowed_sources(self) -> str:
        return ", ".join(map(quote_value, self.sources or ()))
