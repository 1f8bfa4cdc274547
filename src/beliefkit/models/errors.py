"""Errors for a single model call that produced no usable reply."""

from typing import Literal

from beliefkit.common.errors import ModelError
from beliefkit.common.messages import Message, Parameter
from beliefkit.models.protocol import Reply

FailureCause = Literal["cut_off", "empty", "rate_limited", "timeout", "server_error", "rejected"]


class CallFailedError(ModelError):
    """One call failed. Other calls to the same model may still succeed."""

    def __init__(self, message: str, cause: FailureCause, reply: Reply | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        self.reply = reply
        """The unusable reply, if any. Its tokens may have been billed."""

    @classmethod
    def from_empty_reply(cls, reply: Reply) -> "CallFailedError":
        """Build the error for a reply that is empty or contains only reasoning."""
        if reply.finish_reason == "length":
            message: str = Message(
                "The model reached its token limit before it began to answer. Raise ",
                Parameter("max_tokens"),
                ".",
            )
            return cls(message, "cut_off", reply)
        content_description = "only thinking" if reply.thinking or reply.text.strip() else "no text"
        message = (
            f"The model sent no complete reply: {content_description} (finish reason: {reply.finish_reason})."
        )
        return cls(message, "empty", reply)


class RequestRejectedError(CallFailedError):
    """The server rejected the request's content, so an identical retry would also fail."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"The server rejected the request: {reason}", "rejected")
        self.reason = reason
