"""Fetch an encoder's files from the Hugging Face Hub."""

from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import Tokenizer

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.models.downloads import create_progress_class


def fetch_file(repository: str, filename: str) -> str:
    """Return the path of a repository's file. A cached file is used without a network request."""
    path = try_to_load_from_cache(repository, filename)
    if isinstance(path, str):
        return path
    return hf_hub_download(repository, filename, tqdm_class=create_progress_class(repository))


def load_tokenizer(repository: str, max_tokens: int) -> Tokenizer:
    """Return a tokenizer that truncates, does not pad, and treats special tokens in a text as text."""
    tokenizer = Tokenizer.from_file(fetch_file(repository, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    tokenizer.encode_special_tokens = True
    return tokenizer


def replace_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()


@contextmanager
def translate_load_errors(repository: str) -> Iterator[None]:
    try:
        yield
    # The Hub, tokenizers, safetensors and ONNX Runtime have no common base class.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:300]
        raise InvalidInput(
            f"Cannot load the model {quote_value(repository)} from the Hugging Face Hub. Cause: {cause}"
        ) from error
