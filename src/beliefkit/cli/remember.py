"""The `remember` command, which extracts claims from a text or a conversation."""

from typing import IO, Annotated, Any

import typer
from typer import Argument, Option

from beliefkit.cli import model_options
from beliefkit.cli.formatters import format_fact_name, show_verdict
from beliefkit.cli.options import (
    DEFAULT_DB,
    DEFAULT_NAMESPACE,
    DbOption,
    NamespaceOption,
    build_not_found_error,
    open_store,
)
from beliefkit.cli.output import JsonFlag, print_json, print_line, print_warning
from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput
from beliefkit.common.formatting import format_count
from beliefkit.common.strict_json import parse_json

app = typer.Typer()


@app.command()
def remember(
    model: Annotated[str, Option(help="hf/REPO_OR_PATH or openai/NAME.")],
    text: Annotated[str | None, Argument(help="What was said.")] = None,
    messages: Annotated[
        typer.FileBinaryRead | None,
        Option(help="Instead of a text: a JSON file of chat messages, or - for stdin."),
    ] = None,
    source: Annotated[
        str | None, Option(help="The source that every extracted claim is attributed to.")
    ] = None,
    user: Annotated[str | None, Option(help="A source that owns the facts about itself.")] = None,
    entity: Annotated[str | None, Option(help="The entity that the text is about, if known.")] = None,
    confidence: Annotated[float, Option(help="The source's confidence, from 0 to 100.")] = 80,
    observed_at: Annotated[str | None, Option(help="When the text was written. Default: now.")] = None,
    agent: Annotated[str | None, Option(help="The agent that recorded the text.")] = None,
    metadata: Annotated[str | None, Option(help="A JSON object to store with each claim.")] = None,
    request_id: Annotated[
        str | None, Option(help="An idempotency key: repeating it changes nothing.")
    ] = None,
    keep: Annotated[bool, Option(help="Also keep each of the speaker's messages as a note.")] = True,
    timeout: Annotated[float, Option(help="The timeout for each model reply, in seconds.")] = 120,
    base_url: model_options.BaseUrl = None,
    api_key_env: model_options.ApiKeyEnv = None,
    max_tokens: model_options.MaxTokens = None,
    extra_body: model_options.ExtraBody = None,
    dtype: model_options.Dtype = None,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Extract claims from a text or a conversation with a model, and record them."""
    from beliefkit.memory.core.validation import check_timeout

    with open_store(db, namespace, create=True) as store:
        result = store.remember(
            text,
            messages=None if messages is None else _read_messages(messages),
            source=source,
            user=user,
            model=model_options.open_model(
                model,
                base_url=base_url,
                api_key_env=api_key_env,
                max_tokens=max_tokens,
                extra_body=extra_body,
                dtype=dtype,
                timeout=check_timeout(timeout),
            ),
            entity=entity,
            confidence=confidence,
            observed_at=observed_at,
            agent=agent,
            metadata=None if metadata is None else parse_json(metadata),
            request_id=request_id,
            keep=keep,
            timeout=timeout,
        )
    for warning in (
        *result.skipped,
        *(note for receipt in result.forgotten for note in (*receipt.remains, *receipt.pending)),
    ):
        print_warning(warning)
    if result.repeated:
        print_warning("This request id was used before, so nothing was changed.")
    elif not (result.verdicts or result.forgotten or result.kept):
        raise build_not_found_error(
            "The model found no claim in the text. Nothing was changed.", as_json, result
        )
    if as_json:
        print_json(result)
        return
    for verdict in result.verdicts:
        show_verdict(verdict, as_json)
    for receipt in result.forgotten:
        print_line(
            f"Forgot {format_fact_name(receipt.entity, receipt.key)}: erased "
            f"{format_count(receipt.claims, 'claim')}."
        )
    if result.kept:
        print_line(f"Kept {format_count(result.kept, 'message')}.")


def _read_messages(file: IO[bytes]) -> Any:
    """Read a JSON array of messages, or a chat request object with a `messages` array."""
    data = file.read(limits.BODY_BYTES + 1)
    if len(data) > limits.BODY_BYTES:
        raise InvalidInput(
            f"The file of messages is over {limits.BODY_BYTES:,} bytes. Split it into smaller files."
        )
    document = parse_json(data)
    messages = document.get("messages") if isinstance(document, dict) else document
    if not isinstance(messages, list):
        raise InvalidInput('The file must contain a JSON array of messages, or an object with "messages".')
    return messages
