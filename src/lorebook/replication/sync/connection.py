"""Calling a Lorebook server, and signing in to one."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import httpx2
from tenacity import retry, retry_if_result, stop_after_attempt

from lorebook.base.errors import InvalidInput, LorebookError, NotFound, Refused, Unavailable
from lorebook.base.http_client import is_on_this_machine, requested_wait
from lorebook.base.json_codec import to_json
from lorebook.base.redaction import storable
from lorebook.base.values.formatting import clip

CLIENT_ID = "lorebook-cli"
DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"

Announce = Callable[[str, str], None]
"""Tells the user the page at which to approve a sign-in, and its code."""

_ERRORS: dict[int, type[LorebookError]] = {403: Refused, 404: NotFound} | dict.fromkeys((400, 413, 422), InvalidInput)


def _last_response(state: Any) -> Any:
    return state.outcome.result()


_retry_if_busy = retry(
    retry=retry_if_result(lambda response: response.status_code in (429, 503)),
    wait=lambda state: min(30.0, max(0.0, requested_wait(_last_response(state)))),
    stop=stop_after_attempt(4),
    retry_error_callback=_last_response,
)


class WriteConflict(Unavailable):
    """The server's state changed after it was read, so the write was rejected."""


def is_server(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def checked_url(url: str, *, may_be_plain: bool) -> str:
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?", url := url.rstrip("/").removesuffix("/mcp")):
        raise InvalidInput("A server's address is like https://memory.example.com, with no path. Correct it.")
    if url.startswith("http:") and not (may_be_plain or is_on_this_machine(url)):
        raise Refused(f"To {url}, your token and memory would travel unencrypted. Use https, or add --no-encryption.")
    # Clients leave the usual port out of `Host` and `Origin`.
    return url.removesuffix(":80" if url.startswith("http:") else ":443")


class Connection:
    """`params` go with every call. `name` is the remote's, for messages."""

    def __init__(self, name: str, url: str, token: str | None, params: Mapping[str, object] | None = None) -> None:
        if token is not None and not re.fullmatch(r"[!-~]+", token):
            raise InvalidInput(
                "That text has something besides the token in it. Give only what `lorebook token create` printed."
            )
        self._name, self.url, self._params = name, url, dict(params or {})
        headers = {"accept": "application/json, text/event-stream"}
        self._client = httpx2.Client(
            headers=headers | ({"authorization": f"Bearer {token}"} if token else {}),
            timeout=httpx2.Timeout(300, connect=10),
            trust_env=not is_on_this_machine(url),
        )

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, **params: object) -> Any:
        return self._answer(self._send("GET", path, params))

    def post(self, path: str, body: object, **params: object) -> Any:
        content, headers = storable(to_json(body)), {"content-type": "application/json"}
        return self._answer(self._send("POST", path, params, content=content, headers=headers))

    def sign_in(self, announce: Announce) -> str:
        """The OAuth device flow. Returns a token once somebody has approved it."""
        started = self._answer(self._send("POST", "/oauth/device_authorization", {}, data={"client_id": CLIENT_ID}))
        announce(started["verification_uri"], started["user_code"])
        request = {"client_id": CLIENT_ID, "grant_type": DEVICE_GRANT, "device_code": started["device_code"]}
        interval = started["interval"]
        while (response := self._send("POST", "/oauth/token", {}, data=request)).status_code == 400:
            if (error := self._document(response).get("error")) not in ("authorization_pending", "slow_down"):
                outcome = "was refused" if error == "access_denied" else "ran out of time"
                raise Refused(f"The sign-in {outcome}. Run the command again for a new code.")
            time.sleep(interval := interval + 5 * (error == "slow_down"))
        return str(self._answer(response)["access_token"])

    def _send(self, method: str, path: str, params: Mapping[str, object], **content: Any) -> httpx2.Response:
        """Send a request, and retry while the server is busy. Every write is safe to repeat."""
        present = {key: value for key, value in {**self._params, **params}.items() if value not in (None, "")}
        given: Any = {key: storable(value) if isinstance(value, str) else value for key, value in present.items()}
        try:
            return _retry_if_busy(self._client.request)(method, self.url + path, params=given, **content)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = clip(str(error), 200) or type(error).__name__
            raise Unavailable(f"{self.url} did not answer: {cause}. Check the address, and that it runs.") from None

    def _answer(self, response: httpx2.Response) -> Any:
        document = self._document(response)
        if response.is_success:
            return document
        if response.status_code == 401:
            raise Refused(f"{self.url} does not accept the token. Sign in again with `lorebook login {self._name}`.")
        message = document.get("message") or document.get("error_description") or f"It answered {response.status_code}."
        kind = WriteConflict if response.status_code == 409 else _ERRORS.get(response.status_code, Unavailable)
        raise kind(f"{self._name}: {''.join(filter(str.isprintable, clip(str(message), 600)))}")

    def _document(self, response: httpx2.Response) -> dict[str, Any]:
        with suppress(ValueError):
            if isinstance(document := response.json(), dict):
                return document
        problem = f"{self.url} answered {response.status_code}, and not as Lorebook does."
        raise Unavailable(f"{problem} Check the address, and any proxy.")
