"""Serve the review page. Its files contain no data, so they require no token."""

from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from beliefkit.common.errors import NotFound, quote_value

# `mimetypes` varies by machine, and browsers reject a module that has the wrong media type.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {
    file.name: file
    for file in (
        *(files("beliefkit.server.review") / "static").iterdir(),
        files("beliefkit.common") / "templates" / "style.css",
    )
    if PurePath(file.name).suffix in _MEDIA_TYPES
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

router = APIRouter(include_in_schema=False)


@router.get("/")
def redirect_to_review() -> Response:
    # Use a relative URL, as the page does, so that a proxy can serve it under a prefix.
    return RedirectResponse("review")


@router.get("/review")
def get_review_page() -> Response:
    return get_asset("index.html")


@router.get("/review/{name}")
def get_asset(name: str) -> Response:
    if name not in _FILES:
        raise NotFound(f"The review page has no file {quote_value(name)}.")
    return Response(
        _FILES[name].read_bytes(), media_type=_MEDIA_TYPES[PurePath(name).suffix], headers=_HEADERS
    )
