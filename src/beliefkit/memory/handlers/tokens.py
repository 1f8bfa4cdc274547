"""Handlers that manage access tokens."""

from beliefkit.api.requests.tokens import CreateTokenRequest, ListTokensRequest, RevokeTokenRequest
from beliefkit.api.results import Token
from beliefkit.memory.handlers.registry import StoreContext, register_handler
from beliefkit.memory.writes.tokens import TokenManager


def get_token_manager(context: StoreContext) -> TokenManager:
    transactions = context.transactions
    return TokenManager(
        context.database, transactions.name, transactions, transactions.get_time, context.token
    )


@register_handler
def handle_create_token(context: StoreContext, request: CreateTokenRequest) -> str:
    return get_token_manager(context).create_token(request)


@register_handler
def handle_revoke_token(context: StoreContext, request: RevokeTokenRequest) -> Token:
    return get_token_manager(context).revoke_token(request.name)


@register_handler
def handle_list_tokens(context: StoreContext, request: ListTokensRequest) -> list[Token]:
    return get_token_manager(context).list_tokens()
