"""Load a transformers model from the Hugging Face Hub or a directory, without running its code."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoTokenizer
from transformers.utils import logging as transformers_logging
from transformers.utils.hub import cached_file

from beliefkit.common.errors import InvalidInput, ModelUnavailable, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.models.downloads import create_progress_class

DTYPES = ("float32", "bfloat16", "float16", "auto")


@dataclass(frozen=True)
class Checkpoint:
    """A model's config and tokenizer. Weights load last, so an unsupported model fails before download."""

    source: str
    revision: str | None
    config: Any
    tokenizer: Any

    @classmethod
    def from_source(cls, source: str) -> "Checkpoint":
        source = str(Path(source).expanduser()) if source.startswith("~/") else source
        with _guard_loading(source):
            config_file = cached_file(source, "config.json")
            # The Hub cache stores each commit's files in a directory named after the commit.
            revision = None if Path(source).is_dir() else Path(str(config_file)).parent.name
            config = AutoConfig.from_pretrained(source, trust_remote_code=False)
            return cls(
                source, revision, config, AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            )

    def load_weights(self, auto_class: Any, device: str | None = None, dtype: str | None = None) -> Any:
        """Load the model. The default is the saved dtype, or float32 on a CPU that would emulate it."""
        target_device = _resolve_device(device)
        if dtype is not None and dtype not in DTYPES:
            raise InvalidInput(
                Message(
                    "Unknown ", Parameter("dtype"), f" {quote_value(dtype)}. Choose from {', '.join(DTYPES)}."
                )
            )
        with _guard_loading(self.source):
            model = auto_class.from_pretrained(
                self.source,
                dtype=dtype or _select_default_dtype(target_device, self.config.dtype),
                trust_remote_code=False,
                tqdm_class=create_progress_class(self.source),
            )
        with translate_memory_errors():
            return model.to(target_device).eval()


def _select_default_dtype(device: torch.device, saved_dtype: torch.dtype | None) -> str:
    # Every processor with AMX also has AVX512-BF16.
    is_native = device.type != "cpu" or (
        saved_dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported()
    )
    return "auto" if is_native else "float32"


def _resolve_device(name: str | None) -> torch.device:
    gpu = torch.accelerator.current_accelerator(check_available=True)
    if name is None:
        return gpu or torch.device("cpu")
    available_devices = ["cpu"]
    if gpu:
        available_devices += [
            gpu.type,
            *(f"{gpu.type}:{index}" for index in range(torch.accelerator.device_count())),
        ]
    if name.lower() not in available_devices:
        raise InvalidInput(
            Message(
                "PyTorch finds no ",
                Parameter("device"),
                f" {quote_value(name)} here. Choose from {', '.join(available_devices)}.",
            )
        )
    return torch.device(name.lower())


def is_out_of_memory(error: RuntimeError) -> bool:
    """Return whether `error` is an out-of-memory error. Only CUDA has a dedicated exception type."""
    return isinstance(error, torch.OutOfMemoryError) or any(
        phrase in str(error) for phrase in ("out of memory", "can't allocate memory")
    )


@contextmanager
def translate_memory_errors() -> Iterator[None]:
    """Convert an out-of-memory error into `ModelUnavailable`."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise ModelUnavailable(
            Message(
                "The device ran out of memory. Use a smaller model or ",
                Parameter("dtype"),
                ", or serve this one and use openai/NAME.",
            )
        ) from error


@contextmanager
def _guard_loading(source: str) -> Iterator[None]:
    """Silence transformers' output, and convert loading errors into `InvalidInput`."""
    log: Any = transformers_logging
    verbosity, had_progress_bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    # transformers, the Hub, tokenizers and safetensors have no common base class.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:300]
        raise InvalidInput(
            f"Cannot load the model {quote_value(source)}. Specify a Hugging Face repository (OWNER/NAME; "
            "set HF_TOKEN if it is gated) or a directory saved by transformers. It must need no code of "
            f"its own. Cause: {cause}"
        ) from error
    finally:
        log.set_verbosity(verbosity)
        if had_progress_bars:
            log.enable_progress_bar()
