"""Calling a service that the user has opted in to: its key, its errors, and when to try again."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import httpx2
from tenacity import RetryCallState, RetryError, Retrying, retry_if_exception_type, wait_exponential

from lorebook.base.errors import Declined, Interrupted, Unavailable
from lorebook.base.files import read_text
from lorebook.base.redaction import clean

# Failures that come under a misleading status, each with the status that describes it.
_TRUE_STATUS = {
    "API_KEY_INVALID": 401,  # Google's 400
    "insufficient_quota": 402,  # OpenAI's 429
    "enforced_spend_limit_reached": 402,  # Anthropic's 429
    "too large to process": 413,  # llama.cpp's 500
    "Request too large for text-embedding": 413,  # OpenAI's 429, for more tokens than the account gets in a minute
    "unsupported value: NaN": 422,  # Ollama's 500, for a text on which the model overflows
}
_LONGEST_WAIT = 60.0
_NEXT_STEP = {
    401: "Check the key",
    402: "Check your quota and your billing",
    403: "Check the key and its permissions",
    404: "Check the model's name and the address",
    429: "Check your quota, or try again later",
}


def is_on_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def endpoint(url: str | None, key: str | None, usual_url: str, usual_key: str | None) -> tuple[str, str | None]:
    """Return the address and the key's source. The vendor's usual key is never sent to another address."""
    url = (url or usual_url).rstrip("/")
    return url, key or (usual_key if url == usual_url else None)


def read_key(source: str) -> str:
    """A key is never stored. The settings say only where it is: `env:NAME` or `file:PATH`."""
    kind, _, where = source.partition(":")
    if kind not in ("env", "file"):
        raise Unavailable("Do not give the key itself. Write env:NAME or file:PATH to say where Lorebook can read it.")
    with suppress(OSError):
        if key := (os.environ.get(where, "") if kind == "env" else read_text(os.path.expanduser(where))).strip():
            if not re.fullmatch(r"[!-~]+", key):
                raise Unavailable(f"{where} holds more than a key. Leave only the key there, with no quotes.")
            return key
    raise Unavailable(f"There is no key in {where}. Put one there.")


def post(url: str, body: object, headers: Mapping[str, str], *, timeout: float, attempts: int) -> Any:
    """POST JSON and return the JSON answer. A temporary failure is retried, no sooner than the service asks."""
    retrying = Retrying(
        retry=retry_if_exception_type(_TemporaryFailure),
        wait=_wait,
        stop=lambda state: state.attempt_number >= attempts or state.upcoming_sleep > _LONGEST_WAIT,
    )
    try:
        return retrying(_post_once, url, body, headers, timeout)
    except RetryError as error:
        raise Unavailable(str(error.last_attempt.exception())) from None


class _TemporaryFailure(Exception):
    def __init__(self, problem: str, wait: float = 0) -> None:
        super().__init__(problem)
        self.wait = wait


def _wait(state: RetryCallState) -> float:
    failure: Any = state.outcome and state.outcome.exception()
    return max(wait_exponential(multiplier=0.5)(state), float(failure.wait))


def _post_once(url: str, body: object, headers: Mapping[str, str], timeout: float) -> Any:
    service = urlsplit(url).netloc
    try:
        # A proxy that is set for the internet could not reach this machine's own ports.
        response = httpx2.post(url, json=body, headers=headers, timeout=timeout, trust_env=not is_on_this_machine(url))
        if response.is_success:
            return response.json()
    except httpx2.ReadTimeout:
        raise Interrupted(f"{service} took more than {timeout:g} seconds. Try again later.") from None
    except httpx2.HTTPError as error:
        problem = f"{service} did not answer ({type(error).__name__}). Check the address, and that it is running."
        raise _TemporaryFailure(problem) from None
    except ValueError:
        raise Unavailable(f"{service} did not answer with JSON. Check the address.") from None
    status = next((code for sign, code in _TRUE_STATUS.items() if sign in response.text), response.status_code)
    step = _NEXT_STEP.get(status, "Check the settings, or try again later")
    problem = f"{service} answered {response.status_code}: {_error_message(response, headers)}. {step}."
    if (status in (408, 409, 429) or status >= 500) and response.headers.get("x-should-retry") != "false":
        raise _TemporaryFailure(problem, requested_wait(response))
    raise (Declined if status in (400, 413, 422) else Unavailable)(problem)


def _error_message(response: httpx2.Response, headers: Mapping[str, str]) -> str:
    message = response.text
    with suppress(ValueError, LookupError, TypeError):
        error = response.json()["error"]
        message = error if isinstance(error, str) else str(error["message"])
    for value in headers.values():
        message = message.replace(value.removeprefix("Bearer "), "[redacted key]")
    return " ".join(clean(message).split())[:300].rstrip(".")


def requested_wait(response: httpx2.Response) -> float:
    """Return the seconds to wait, from `Retry-After` in any of its forms, or from the body as Google gives it."""
    if delay := re.search(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"', response.text):
        return float(delay[1])
    with suppress(KeyError, ValueError):
        return float(response.headers["retry-after-ms"]) / 1000
    header = response.headers.get("retry-after", "0")
    with suppress(ValueError):
        return float(header)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
    return 0.0
