"""Models that answer over HTTP, each held to the schema in its own way."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from lorebook import services
from lorebook.distill.models import MOST_OUTPUT, Answer
from lorebook.model.errors import Interrupted

Schema = Mapping[str, object]


class Service(ABC):
    default_url: ClassVar[str]
    default_key: ClassVar[str | None] = None
    path: ClassVar[str]

    def __init__(self, model: str, url: str | None, key: str | None, timeout: float) -> None:
        self._timeout = timeout
        self.model = model
        self._url, self._key = services.endpoint(url, key, self.default_url, self.default_key)
        self.takes_bounds = self._url != self.default_url or self.default_key is None

    def ask(self, instructions: str, episode: str, schema: Schema) -> Answer:
        headers = self.headers(services.read_key(self._key)) if self._key else {}
        body = {"model": self.model, **self.request(instructions, episode, schema)}
        try:
            return self.answer(services.post(self._url + self.path, body, headers, timeout=self._timeout, attempts=3))
        except (LookupError, TypeError, AttributeError, ValueError):
            raise Interrupted(f"{self._url} gave an answer of an unknown shape. Check the address.") from None

    def headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"}

    @abstractmethod
    def request(self, instructions: str, episode: str, schema: Schema) -> dict[str, object]: ...

    @abstractmethod
    def answer(self, response: Any) -> Answer: ...


class OpenAI(Service):
    default_url = "https://api.openai.com/v1"
    default_key = "env:OPENAI_API_KEY"
    path = "/chat/completions"

    def request(self, instructions: str, episode: str, schema: Schema) -> dict[str, object]:
        form = {"type": "json_schema", "json_schema": {"name": "evaluation", "strict": True, "schema": schema}}
        return {"messages": _chat(instructions, episode), "response_format": form, "max_completion_tokens": MOST_OUTPUT}

    def answer(self, response: Any) -> Answer:
        usage, content = response.get("usage") or {}, response["choices"][0]["message"].get("content") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        return Answer(text, (int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)))


class Anthropic(Service):
    default_url = "https://api.anthropic.com/v1"
    default_key = "env:ANTHROPIC_API_KEY"
    path = "/messages"

    def headers(self, key: str) -> dict[str, str]:
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}

    def request(self, instructions: str, episode: str, schema: Schema) -> dict[str, object]:
        return {
            "system": instructions,
            "messages": [{"role": "user", "content": episode}],
            "max_tokens": MOST_OUTPUT,
            "tools": [{"name": "evaluation", "description": "Hand in the evaluation.", "input_schema": schema}],
            "tool_choice": {"type": "tool", "name": "evaluation"},
        }

    def answer(self, response: Any) -> Answer:
        given = [json.dumps(block["input"]) for block in response["content"] if block["type"] == "tool_use"]
        # A tool call that was cut off is still valid JSON, with entries missing.
        text = '{"' if response.get("stop_reason") == "max_tokens" else "".join(given[:1])
        return Answer(text, (int(response["usage"]["input_tokens"]), int(response["usage"]["output_tokens"])))


class Ollama(Service):
    default_url = "http://127.0.0.1:11434"
    path = "/api/chat"

    def request(self, instructions: str, episode: str, schema: Schema) -> dict[str, object]:
        # The default context is shorter than a batch, whose start would be dropped without a word.
        options = {"num_ctx": 16_384, "num_predict": MOST_OUTPUT, "temperature": 0}
        return {"messages": _chat(instructions, episode), "format": schema, "stream": False, "options": options}

    def answer(self, response: Any) -> Answer:
        tokens = int(response.get("prompt_eval_count", 0)), int(response.get("eval_count", 0))
        return Answer(str(response["message"]["content"]), tokens)


SERVICES: dict[str, type[Service]] = {"openai": OpenAI, "anthropic": Anthropic, "ollama": Ollama}


def _chat(instructions: str, episode: str) -> list[dict[str, str]]:
    return [{"role": "system", "content": instructions}, {"role": "user", "content": episode}]
