"""Browser sessions, which are opened with a key."""

import re
from urllib.parse import urlencode

from fastapi import APIRouter, Request
from fastapi.responses import RedirectResponse

from birdbin.app.dependencies import SESSION_COOKIE, Store
from birdbin.app.forms import ParsedFields
from birdbin.jobs.keys import KeyStore

router = APIRouter(include_in_schema=False)

_COOKIE_SECONDS = 365 * 86_400  # outlives its session, so that the server can say why that ended
_LOCAL_PATH = re.compile(r"/(?![/\\])[^\x00-\x1f]*")  # browsers resolve //host and /\host to another origin


@router.post("/sign-in")
def sign_in(request: Request, fields: ParsedFields, store: Store) -> RedirectResponse:
    """Exchange the field ``key`` for a session cookie, and redirect to ``next`` if it is a local path."""
    requested_path = str(fields.values.get("next"))
    destination = requested_path if _LOCAL_PATH.fullmatch(requested_path) else "/"
    token = KeyStore(store.engine).open_session(str(fields.values.get("key")))
    if token is None:
        return RedirectResponse("/sign-in?" + urlencode({"next": destination, "failed": 1}), 303)
    response = RedirectResponse(destination, 303)
    is_https = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        SESSION_COOKIE, token, _COOKIE_SECONDS, secure=is_https, httponly=True, samesite="lax"
    )
    return response


@router.post("/sign-out")
def sign_out(request: Request, store: Store) -> RedirectResponse:
    """Close the session, and delete its cookie."""
    if token := request.cookies.get(SESSION_COOKIE):
        KeyStore(store.engine).close_session(token)
    response = RedirectResponse("/sign-in?signed_out=1", 303)
    response.delete_cookie(SESSION_COOKIE)
    return response
