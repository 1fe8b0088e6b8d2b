"""The routes of a sign-in: discovery, the protocol's endpoints, and the page on which a person approves."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from authlib.oauth2 import OAuth2Error
from authlib.oauth2.rfc6749 import InvalidRequestError
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment
from pydantic_core import from_json

from lorebook.base.errors import NotFound, Refused
from lorebook.doors.http.oauth import Approval, Form, OAuthServer
from lorebook.doors.http.responses import answer
from lorebook.doors.server.tokens import Token

router = APIRouter(include_in_schema=False)

_PAGE = Environment(autoescape=True).from_string(files(__package__).joinpath("signin.html").read_text("utf-8"))
_HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'",
    "referrer-policy": "same-origin",
}


def _route(path: str, *methods: str) -> Callable[[Callable[[OAuthServer, Form], Response]], object]:
    def register(handler: Callable[[OAuthServer, Form], Response]) -> object:
        def endpoint(request: Request) -> Response:
            server = _oauth_server(request)
            body = request.state.body.decode(errors="replace")
            pairs = [*request.query_params.multi_items(), *parse_qsl(body)]
            try:
                if len(fields := dict(pairs)) < len(pairs):
                    raise InvalidRequestError("A parameter is repeated.")
                return handler(server, Form(request.method, server.base + path, request.headers, fields))
            except OAuth2Error as error:
                return server.handle_error_response(None, error)

        return router.api_route(path, methods=list(methods))(endpoint)

    return register


@router.get("/.well-known/oauth-protected-resource")
@router.get("/.well-known/oauth-protected-resource/mcp")
async def resource(request: Request) -> Response:
    base = request.state.base
    name = f"{base}/mcp" if request.scope["path"].endswith("/mcp") else base
    return answer({"resource": name, "authorization_servers": [base], "resource_name": "Lorebook"})


@router.get("/.well-known/oauth-authorization-server")
async def discovery(request: Request) -> Response:
    return answer(_oauth_server(request).metadata())


@router.post("/oauth/register")
def register(request: Request) -> Response:
    try:
        document = from_json(request.state.body, allow_inf_nan=False)
    except ValueError:
        document = None
    return _oauth_server(request).create_endpoint_response("client_registration", document)


@_route("/oauth/token", "POST")
def token(server: OAuthServer, form: Form) -> Response:
    return server.create_token_response(form)


@_route("/oauth/device_authorization", "POST")
def device_authorization(server: OAuthServer, form: Form) -> Response:
    return server.create_endpoint_response("device_authorization", form)


@_route("/oauth/authorize", "GET", "POST")
def authorize(server: OAuthServer, form: Form) -> Response:
    """The client's request stays in the address, and the person's answer comes in the body."""
    try:
        grant = server.get_consent_grant(form, end_user=Approval("", None))
    except OAuth2Error as error:
        # Show the error here: anybody can register an address, so sending it there would be an open redirect.
        return _page(400, title="This sign-in cannot go on", outcome=error.description or error.error)
    address = urlsplit(grant.redirect_uri or "")
    prompt = {"title": f"Let {grant.client.name} use your memory?", "returns": address.hostname or address.scheme}
    if form.method == "GET":
        return _page(200, **prompt)
    try:
        approver = _approver(server, form)
    except Refused as error:
        return _page(403, error=str(error), **prompt)
    may_write = approver and approver.may("write") and "read_only" not in form.form
    approval = Approval(approver.id, "write" if may_write else "read") if approver else None
    return server.create_authorization_response(form, approval, grant)


@_route("/oauth/device", "GET", "POST")
def device(server: OAuthServer, form: Form) -> Response:
    """The code is always typed, so that no link can lead somebody into approving a stranger's sign-in."""
    prompt = {"title": "Sign in a device", "asks_code": True}
    if form.method == "GET":
        return _page(200, **prompt)
    try:
        approver = _approver(server, form)
        access = approver.access if approver and "read_only" not in form.form else "read"
        server.tickets.answer(form.form.get("code", ""), approver, access)
    except (Refused, NotFound) as error:
        return _page(403, error=str(error), **prompt)
    return _page(200, title="Signed in" if approver else "Refused", outcome="You can close this page.")


def _oauth_server(request: Request) -> OAuthServer:
    return OAuthServer(request.app.state.service, request.state.base)


def _approver(server: OAuthServer, form: Form) -> Token | None:
    """Return the token that approves the sign-in, or None if the person refused."""
    if "refuse" in form.form:
        return None
    found = server.tokens.verify(form.form.get("token", "").strip())
    if not found or found.parent or not found.may("read"):
        raise Refused("That token cannot approve a sign-in. Give one that `lorebook token create` printed.")
    return found


def _page(status: int, **fields: Any) -> Response:
    return HTMLResponse(_PAGE.render(fields), status, _HEADERS)
