"""Call any model, including a user-supplied one, with a timeout and normalized errors."""

import threading
from queue import Empty, SimpleQueue

from beliefkit.common.errors import ModelError, ModelUnavailable
from beliefkit.models.protocol import Model, Prompt, Reply


def ask_with_timeout(model: Model, prompt: Prompt, timeout_seconds: float) -> Reply:
    """Return the reply. Raise `ModelError` if the model raises, times out or does not return a `Reply`.

    `ModelUnavailable` keeps its type, so that a caller with further prompts can stop.
    """
    result_queue: SimpleQueue[object] = SimpleQueue()

    def call_model() -> None:
        try:
            result_queue.put(model.ask(prompt))
        except Exception as error:
            result_queue.put(error)

    # A call cannot be cancelled, so use a daemon thread: if it hangs, the process can still exit.
    threading.Thread(target=call_model, daemon=True).start()
    try:
        reply = result_queue.get(timeout=timeout_seconds)
    except Empty:
        raise ModelError(f"The model did not reply within {timeout_seconds:g} s.") from None
    if isinstance(reply, Exception):
        error_class = ModelUnavailable if isinstance(reply, ModelUnavailable) else ModelError
        raise error_class(str(reply) or type(reply).__name__) from reply
    if not isinstance(reply, Reply):
        raise ModelError(f"The model's ask returned a {type(reply).__name__}. It must return a Reply.")
    return reply
