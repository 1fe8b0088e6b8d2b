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
from lorebook.doors.http.oauth import Approval, Authority, Form
from lorebook.doors.http.responses import answer
from lorebook.doors.server.tokens import Token

router = APIRouter(include_in_schema=False)

_PAGE = Environment(autoescape=True).from_string(files(__package__).joinpath("signin.html").read_text("utf-8"))
_HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'",
    "referrer-policy": "same-origin",
}


def _route(path: str, *methods: str) -> Callable[[Callable[[Authority, Form], Response]], object]:
    def register(handler: Callable[[Authority, Form], Response]) -> object:
        def endpoint(request: Request) -> Response:
            authority = _authority(request)
            body = request.state.body.decode(errors="replace")
            pairs = [*request.query_params.multi_items(), *parse_qsl(body)]
            try:
                if len(fields := dict(pairs)) < len(pairs):
                    raise InvalidRequestError("A parameter is repeated.")
                return handler(authority, Form(request.method, authority.base + path, request.headers, fields))
            except OAuth2Error as error:
                return authority.handle_error_response(None, error)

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
    return answer(_authority(request).metadata())


@router.post("/oauth/register")
def register(request: Request) -> Response:
    try:
        document = from_json(request.state.body, allow_inf_nan=False)
    except ValueError:
        document = None
    return _authority(request).create_endpoint_response("client_registration", document)


@_route("/oauth/token", "POST")
def token(authority: Authority, form: Form) -> Response:
    return authority.create_token_response(form)


@_route("/oauth/device_authorization", "POST")
def device_authorization(authority: Authority, form: Form) -> Response:
    return authority.create_endpoint_response("device_authorization", form)


@_route("/oauth/authorize", "GET", "POST")
def authorize(authority: Authority, form: Form) -> Response:
    """The client's request stays in the address, and the person's answer comes in the body."""
    try:
        grant = authority.get_consent_grant(form, end_user=Approval("", None))
    except OAuth2Error as error:
        # It is shown and not sent back: anybody can register an address, and this is no way to redirect to it.
        return _page(400, title="This sign-in cannot go on", outcome=error.description or error.error)
    address = urlsplit(grant.redirect_uri or "")
    asking = {"title": f"Let {grant.client.name} use your memory?", "returns": address.hostname or address.scheme}
    if form.method == "GET":
        return _page(200, **asking)
    try:
        approver = _approver(authority, form)
    except Refused as error:
        return _page(403, error=str(error), **asking)
    may_write = approver and approver.may("write") and "read_only" not in form.form
    approval = Approval(approver.id, "write" if may_write else "read") if approver else None
    return authority.create_authorization_response(form, approval, grant)


@_route("/oauth/device", "GET", "POST")
def device(authority: Authority, form: Form) -> Response:
    """The code is always typed, so that no link can lead somebody into approving a stranger's sign-in."""
    asking = {"title": "Sign in a device", "asks_code": True}
    if form.method == "GET":
        return _page(200, **asking)
    try:
        approver = _approver(authority, form)
        access = approver.access if approver and "read_only" not in form.form else "read"
        authority.tickets.answer(form.form.get("code", ""), approver, access)
    except (Refused, NotFound) as error:
        return _page(403, error=str(error), **asking)
    return _page(200, title="Signed in" if approver else "Refused", outcome="You can close this page.")


def _authority(request: Request) -> Authority:
    return Authority(request.app.state.service, request.state.base)


def _approver(authority: Authority, form: Form) -> Token | None:
    """None if the person refused."""
    if "refuse" in form.form:
        return None
    found = authority.tokens.verify(form.form.get("token", "").strip())
    if not found or found.parent or not found.may("read"):
        raise Refused("That token cannot approve a sign-in. Give one that `lorebook token create` printed.")
    return found


def _page(status: int, **fields: Any) -> Response:
    return HTMLResponse(_PAGE.render(fields), status, _HEADERS)
