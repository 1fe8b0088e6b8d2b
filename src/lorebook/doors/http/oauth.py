"""OAuth on Authlib: the code flow with PKCE, refreshing, the device flow, and clients that register themselves.

There are no accounts. Whoever approves a sign-in shows a token, and the client gets one that can do no more.
"""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar
from urllib.parse import urlsplit

from authlib.common.security import is_secure_transport
from authlib.oauth2 import AuthorizationServer, OAuth2Request
from authlib.oauth2.rfc6749 import (
    AuthorizationCodeGrant,
    AuthorizationCodeMixin,
    ClientMixin,
    InvalidGrantError,
    RefreshTokenGrant,
    TokenMixin,
    UnauthorizedClientError,
)
from authlib.oauth2.rfc6749.requests import BasicOAuth2Payload, JsonPayload, JsonRequest
from authlib.oauth2.rfc7591 import ClientRegistrationEndpoint, InvalidRedirectURIError
from authlib.oauth2.rfc7636 import CodeChallenge
from authlib.oauth2.rfc8628 import DeviceAuthorizationEndpoint, DeviceCodeGrant, DeviceCredentialDict
from fastapi import Response

from lorebook.base.http_client import is_on_this_machine
from lorebook.doors.http.responses import answer
from lorebook.doors.server.service import Service
from lorebook.doors.server.signin_state import DEVICE_SECONDS, Ticket, normalize_user_code
from lorebook.doors.server.tokens import Access, Token, digest, new_secret
from lorebook.replication.sync.connection import CLIENT_ID, DEVICE_GRANT

_AUTHENTICATION = ["none", "client_secret_post", "client_secret_basic"]
_HOUR, _DAY = 3_600, 86_400
_CODE_SECONDS = 300
_COMMAND_LINE: Ticket = {"client_id": CLIENT_ID, "client_name": "Lorebook CLI", "grant_types": [DEVICE_GRANT]}


@dataclass(frozen=True)
class Approval:
    """What Authlib calls the user. With no `access`, the client gets the token itself, and not one under it."""

    token: str
    access: Access | None


@dataclass(frozen=True)
class Client(ClientMixin):
    fields: Ticket

    @property
    def name(self) -> str:
        return str(self.fields.get("client_name") or "A program")[:80]

    def get_client_id(self) -> str:
        return str(self.fields["client_id"])

    def get_default_redirect_uri(self) -> None:
        return None

    def get_allowed_scope(self, scope: str | None) -> str:
        """What a client may do is chosen at its approval."""
        return ""

    def check_redirect_uri(self, redirect_uri: str) -> bool:
        return _without_local_port(redirect_uri) in map(_without_local_port, self.fields.get("redirect_uris") or ())

    def check_client_secret(self, client_secret: str) -> bool:
        return hmac.compare_digest(digest(client_secret), self.fields.get("secret", ""))

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return (method == "none") != ("secret" in self.fields)

    def check_response_type(self, response_type: str) -> bool:
        return response_type == "code"

    def check_grant_type(self, grant_type: str) -> bool:
        if grant_type == DEVICE_GRANT:
            # Its page cannot say who is asking, and can hand over an owner's access.
            return self.fields is _COMMAND_LINE
        return grant_type in (self.fields.get("grant_types") or ["authorization_code"])


class Form(OAuth2Request[Client, Approval]):
    def __init__(self, method: str, uri: str, headers: Any, fields: Mapping[str, str]) -> None:
        super().__init__(method, uri, headers=headers)
        self.payload = BasicOAuth2Payload(fields)

    @property
    def form(self) -> Mapping[str, str]:
        return self.payload.data

    args = form


class _Document(JsonPayload):
    def __init__(self, data: object) -> None:
        self._data = data

    @property
    def data(self) -> object:
        return self._data


class OAuthServer(AuthorizationServer[Client, Approval, Response]):
    """One is made for each request, since the server's address depends on the request's host name."""

    def __init__(self, service: Service, base: str) -> None:
        super().__init__()
        self.tokens, self.tickets, self.base = service.tokens, service.tickets, base
        self.register_token_generator("default", _generate_token)
        self.register_grant(_CodeGrant, [_Challenge()])
        self.register_grant(_RefreshGrant)
        self.register_grant(_DeviceGrant)
        endpoints: tuple[Any, ...] = _Registration, _DeviceAuthorization
        for endpoint in endpoints:
            self.register_endpoint(endpoint)

    def metadata(self) -> dict[str, Any]:
        return {
            "issuer": self.base,
            "authorization_endpoint": f"{self.base}/oauth/authorize",
            "token_endpoint": f"{self.base}/oauth/token",
            "registration_endpoint": f"{self.base}/oauth/register",
            "device_authorization_endpoint": f"{self.base}/oauth/device_authorization",
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token", DEVICE_GRANT],
            "token_endpoint_auth_methods_supported": _AUTHENTICATION,
            "code_challenge_methods_supported": ["S256"],
        }

    def query_client(self, client_id: str) -> Client | None:
        fields = _COMMAND_LINE if client_id == CLIENT_ID else self.tickets.get("client", client_id)
        return Client(fields) if fields else None

    def save_token(self, token: dict[str, Any], request: OAuth2Request[Client, Approval]) -> None:
        approval, client = request.user, request.client
        if approval.access is None:
            own = self.tokens.by_id(approval.token)
        else:
            own = self.tokens.delegate(approval.token, approval.access, client.get_client_id(), client.name)
        if own is None:
            raise InvalidGrantError("The token that approved this has been revoked.")
        self.tokens.renew(own.id, token["access_token"], token.get("refresh_token"), token.get("expires_in"))
        if client.fields is not _COMMAND_LINE:
            self.tickets.put("client", client.get_client_id(), client.fields, 400 * _DAY)

    def create_oauth2_request(self, request: Form) -> Form:
        return request

    def create_json_request(self, request: object) -> JsonRequest:
        wrapped = JsonRequest("POST", self.base)
        wrapped.payload = _Document(request)
        return wrapped

    def handle_response(self, status: int | None, body: object, headers: list[tuple[str, str]]) -> Response:
        if isinstance(body, dict):
            return answer(body, status or 200, dict(headers))
        return Response(body, status or 200, dict(headers))

    def send_signal(self, name: str, *args: Any, **kwargs: Any) -> None:
        pass


def _generate_token(*, client: Client, include_refresh_token: bool, **_: Any) -> dict[str, Any]:
    """Only the command line's token lasts until it is revoked."""
    token: dict[str, Any] = {"token_type": "Bearer", "access_token": new_secret()}
    if include_refresh_token:
        return token | {"refresh_token": new_secret(), "expires_in": _HOUR}
    return token if client.fields is _COMMAND_LINE else token | {"expires_in": 30 * _DAY}


class _Challenge(CodeChallenge):
    SUPPORTED_CODE_CHALLENGE_METHOD = ["S256"]  # noqa: RUF012

    def is_code_challenge_required(self, request: OAuth2Request[Any, Any]) -> bool:
        return True


@dataclass(frozen=True)
class _Code(AuthorizationCodeMixin):
    client: str
    redirect_uri: str
    code_challenge: str
    token: str
    access: Access
    code_challenge_method: ClassVar[str] = "S256"

    def get_redirect_uri(self) -> str:
        return self.redirect_uri

    def get_scope(self) -> str:
        return ""


class _CodeGrant(AuthorizationCodeGrant[Client, Approval, _Code]):
    TOKEN_ENDPOINT_AUTH_METHODS = _AUTHENTICATION
    server: OAuthServer

    def save_authorization_code(self, code: str, request: OAuth2Request[Client, Approval]) -> None:
        asked = {name: request.payload.data[name] for name in ("redirect_uri", "code_challenge")}
        ticket = asked | {"client": request.client.get_client_id()} | vars(request.user)
        self.server.tickets.put("code", code, ticket, _CODE_SECONDS)

    def query_authorization_code(self, code: str, client: Client) -> _Code | None:
        """Delete the code while reading it, so that not even two replicas can both redeem it."""
        ticket = self.server.tickets.take("code", code)
        return _Code(**ticket) if ticket and ticket["client"] == client.get_client_id() else None

    def delete_authorization_code(self, authorization_code: _Code) -> None:
        pass

    def authenticate_user(self, authorization_code: _Code) -> Approval:
        return Approval(authorization_code.token, authorization_code.access)


@dataclass(frozen=True)
class _Refreshed(TokenMixin):
    token: Token

    def check_client(self, client: Client) -> bool:
        return self.token.client == client.get_client_id()

    def get_scope(self) -> str:
        return ""


class _RefreshGrant(RefreshTokenGrant[Client, Approval, _Refreshed]):
    TOKEN_ENDPOINT_AUTH_METHODS = _AUTHENTICATION
    INCLUDE_NEW_REFRESH_TOKEN = True
    server: OAuthServer

    def authenticate_refresh_token(self, refresh_token: str) -> _Refreshed | None:
        token = self.server.tokens.by_refresh(refresh_token)
        return _Refreshed(token) if token else None

    def _validate_token_scope(self, token: _Refreshed) -> None:
        """Some clients name a scope here too, and none has any effect."""

    def authenticate_user(self, refresh_token: _Refreshed) -> Approval:
        return Approval(refresh_token.token.id, None)

    def revoke_old_credential(self, refresh_token: _Refreshed) -> None:
        """The new secrets have taken the old ones' place."""


class _DeviceAuthorization(DeviceAuthorizationEndpoint[Client, Approval]):
    EXPIRES_IN, INTERVAL = DEVICE_SECONDS, 2
    server: OAuthServer

    def get_verification_uri(self) -> str:
        return f"{self.server.base}/oauth/device"

    def save_device_credential(self, client_id: str, scope: str | None, data: dict[str, Any]) -> None:
        if client_id != CLIENT_ID:
            raise UnauthorizedClientError("Only `lorebook login` signs in this way. Use the authorization code.")
        ticket = {"client_id": client_id, "user_code": normalize_user_code(data["user_code"])}
        self.server.tickets.put("device", data["device_code"], ticket, DEVICE_SECONDS)
        self.server.tickets.put("waiting", ticket["user_code"], {}, DEVICE_SECONDS)


class _DeviceGrant(DeviceCodeGrant[Client, Approval, DeviceCredentialDict]):
    server: OAuthServer

    def query_device_credential(self, device_code: str) -> DeviceCredentialDict | None:
        ticket = self.server.tickets.get("device", device_code)
        return DeviceCredentialDict(ticket) if ticket else None

    def query_user_grant(self, user_code: str) -> tuple[Approval, bool] | None:
        ticket = self.server.tickets.take("answer", user_code)
        return (Approval(**ticket), bool(ticket["token"])) if ticket else None

    def should_slow_down(self, credential: DeviceCredentialDict) -> bool:
        """The guard limits the rate."""
        return False


class _Registration(ClientRegistrationEndpoint[Client]):
    server: OAuthServer

    def authenticate_token(self, request: JsonRequest) -> bool:
        """Anybody may register. That gives no access, and lapses in a day unless somebody approves a sign-in."""
        return True

    def get_server_metadata(self) -> dict[str, Any]:
        return self.server.metadata()

    def save_client(self, client_info: dict[str, Any], client_metadata: dict[str, Any], request: JsonRequest) -> Client:
        uris = client_metadata.get("redirect_uris") or ()
        if any(not is_secure_transport(uri) for uri in uris if uri.lower().startswith(_NOT_AN_APP)):
            raise InvalidRedirectURIError("Use https, a loopback address, or the scheme of an app.")
        fields = {name: client_metadata.get(name) for name in ("client_name", "redirect_uris", "grant_types")}
        fields["client_id"] = client_info["client_id"]
        if secret := client_info.get("client_secret"):
            fields["secret"] = digest(secret)
        self.server.tickets.put("client", client_info["client_id"], fields, _DAY)
        return Client(fields)


_NOT_AN_APP = ("http", "javascript", "data", "file", "vbscript", "ftp", "ws")


def _without_local_port(uri: str) -> object:
    """A program on the user's machine listens on whichever port is free."""
    try:
        parts = urlsplit(uri)
        is_local = parts.scheme == "http" and "@" not in parts.netloc and is_on_this_machine(uri)
        return parts._replace(netloc=parts.hostname or "") if is_local and uri.isprintable() else uri
    except ValueError:
        return uri
