"""Model options shared by the `remember` and `serve` commands."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from beliefkit.common.errors import InvalidInput
from beliefkit.common.strict_json import parse_json
from beliefkit.models.defaults import DEFAULT_REMOTE_MAX_TOKENS

if TYPE_CHECKING:
    from beliefkit.models.protocol import Model

BaseUrl = Annotated[str | None, Option(help="The model's server, else OPENAI_BASE_URL.")]
ApiKeyEnv = Annotated[
    str | None,
    Option(help="The environment variable that holds the API key. --base-url gets no key without it."),
]
MaxTokens = Annotated[
    int | None,
    Option(help=f"The maximum tokens in a served model's reply. Default: {DEFAULT_REMOTE_MAX_TOKENS}."),
]
Dtype = Annotated[
    str | None, Option(help="A local model's data type: float32, bfloat16, float16 or auto (as saved).")
]
ExtraBody = Annotated[
    str | None, Option(metavar="JSON", help="Additional JSON fields for each request body.")
]


def open_model(name: str, *, extra_body: str | None, **options: Any) -> "Model":
    """Load the model `name` with the given command-line options."""
    from beliefkit.models.load import load_model

    return load_model(
        name, extra_body=parse_extra_body(extra_body), default_max_tokens=DEFAULT_REMOTE_MAX_TOKENS, **options
    )


def parse_extra_body(text: str | None) -> dict[str, Any] | None:
    """Parse the `--extra-body` option as a JSON object."""
    if text is None:
        return None
    try:
        body = parse_json(text)
    except InvalidInput as error:
        raise InvalidInput(f"--extra-body: {error}") from error
    if not isinstance(body, dict):
        raise InvalidInput("""--extra-body must be a JSON object, such as '{"reasoning_effort": "low"}'.""")
    return body
