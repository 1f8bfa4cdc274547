"""uvicorn's HTTP protocol, with a size limit on the request head and support for long queries."""

import json

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from beliefkit.common import limits
from beliefkit.common.api_constants import API_HEADER

_TOO_LARGE_BODY = json.dumps(
    {
        "error": f"The URL and headers are over {limits.HEAD_BYTES:,} bytes. Send long fields in a POST.",
        "code": "too_large",
    }
)
_TOO_LARGE_RESPONSE = (
    f"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-type: application/json\r\n{API_HEADER}: 1\r\n"
    f"content-length: {len(_TOO_LARGE_BODY)}\r\nconnection: close\r\n\r\n{_TOO_LARGE_BODY}"
).encode()


class LimitedHttpProtocol(HttpToolsProtocol):
    _head_bytes: int | None = None
    """Bytes received of the current request head, or None when no head is being read."""

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_bytes is not None and not self.transport.is_closing():
            self._head_bytes += len(data)
            if self._head_bytes > limits.HEAD_BYTES:
                self.transport.write(_TOO_LARGE_RESPONSE)
                self.transport.close()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes = 0

    def on_headers_complete(self) -> None:
        # Bypass the URL parser, which is limited to 64 kB: a Chinese query takes nine bytes per character.
        self.url, _, query = self.url.partition(b"?")
        self._head_bytes = None
        super().on_headers_complete()
        self.scope["query_string"] = query.partition(b"#")[0]
