"""Models that answer over HTTP, each held to the schema in its own way."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from lorebook.base import http_client
from lorebook.base.errors import Interrupted
from lorebook.base.values.answers import Answer, with_schema
from lorebook.distill.models import MOST_OUTPUT
from lorebook.distill.token_budget import estimate

Schema = Mapping[str, object]

# The vendors' models think unasked, and their thoughts count as output.
_MOST_WITH_THOUGHTS = 16_000
# Stands for an answer that reached the limit before it began.
_CUT_OFF = '{"'
_ABOUT_THE_FORM = re.compile(r"(?i)schema|response[_ ]format|json_object")


class Service(ABC):
    default_url: ClassVar[str]
    default_key: ClassVar[str | None] = None
    path: ClassVar[str]
    is_vendor = False

    def __init__(self, model: str, url: str | None, key: str | None, timeout: float) -> None:
        self._timeout = timeout
        self.model = model
        self._url, self._key = http_client.endpoint(url, key, self.default_url, self.default_key)
        self.is_vendor |= self._url == self.default_url and self.default_key is not None
        self.takes_bounds = not self.is_vendor
        self.most_output = _MOST_WITH_THOUGHTS if self.is_vendor else MOST_OUTPUT

    def ask(self, instructions: str, episode: str, schema: Schema) -> Answer:
        headers = self.headers(http_client.read_key(self._key)) if self._key else {}
        body = {"model": self.model, **self.request(instructions, episode, schema)}
        try:
            response = http_client.post(self._url + self.path, body, headers, timeout=self._timeout, attempts=3)
            return self.answer(response)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise Interrupted(f"{self._url} gave an answer of an unknown shape. Check the address.") from None

    def adapt(self, complaint: str) -> bool:
        took_bounds, self.takes_bounds = self.takes_bounds, self.takes_bounds and not _ABOUT_THE_FORM.search(complaint)
        return took_bounds != self.takes_bounds

    def headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"}

    def refusal(self, reason: str) -> Interrupted:
        return Interrupted(f"{self.model} gave no evaluation ({reason}). Try again, or choose another model.")

    @abstractmethod
    def request(self, instructions: str, episode: str, schema: Schema) -> dict[str, object]: ...

    @abstractmethod
    def answer(self, response: Any) -> Answer: ...


class OpenAI(Service):
    default_url = "https://api.openai.com/v1"
    default_key = "env:OPENAI_API_KEY"
    path = "/chat/completions"
    _formats: tuple[str, ...] = ("json_schema", "json_object", "text")
    """Those that are left to try. DeepSeek, for one, has no `json_schema`."""

    def adapt(self, complaint: str) -> bool:
        if "max_completion_tokens" in complaint and not self.is_vendor:
            self.is_vendor = True  # It is one of OpenAI's models at another address, such as Azure's.
            return True
        if super().adapt(complaint):
            return True
        if not (_ABOUT_THE_FORM.search(complaint) and self._formats[1:]):
            return False
        self._formats = self._formats[1:]
        return True

    def request(self, instructions: str, episode: str, schema: Schema) -> dict[str, object]:
        form: dict[str, object] = {"type": self._formats[0]}
        if form["type"] == "json_schema":
            form["json_schema"] = {"name": "evaluation", "strict": True, "schema": schema}
        else:
            instructions = with_schema(instructions, json.dumps(schema))
        # OpenAI's newer models refuse the old name. Other servers refuse the new one, or ignore it and never stop.
        limit = "max_completion_tokens" if self.is_vendor else "max_tokens"
        return {"messages": _chat(instructions, episode), "response_format": form, limit: self.most_output}

    def answer(self, response: Any) -> Answer:
        usage, choice = response.get("usage") or {}, response["choices"][0]
        if choice["message"].get("refusal") or choice.get("finish_reason") == "content_filter":
            raise self.refusal("refusal")
        content = choice["message"].get("content") or (_CUT_OFF if choice.get("finish_reason") == "length" else "")
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        return Answer(text, (int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)))


class Anthropic(Service):
    default_url = "https://api.anthropic.com/v1"
    default_key = "env:ANTHROPIC_API_KEY"
    path = "/messages"
    is_vendor = True  # Another address is a gateway to the same models.

    def headers(self, key: str) -> dict[str, str]:
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}

    def request(self, instructions: str, episode: str, schema: Schema) -> dict[str, object]:
        return {
            "system": instructions,
            "messages": [{"role": "user", "content": episode}],
            "max_tokens": self.most_output,
            # The newer models refuse to be forced to call a tool.
            "output_config": {"format": {"type": "json_schema", "schema": schema}},
        }

    def answer(self, response: Any) -> Answer:
        if (reason := response.get("stop_reason")) in ("refusal", "schema_enforcement_failed"):
            raise self.refusal(reason)
        said = [block["text"] for block in response["content"] if block["type"] == "text"]
        text = _CUT_OFF if reason in ("max_tokens", "model_context_window_exceeded") else "".join(said[-1:])
        return Answer(text, (int(response["usage"]["input_tokens"]), int(response["usage"]["output_tokens"])))


class Ollama(Service):
    default_url = "http://127.0.0.1:11434"
    path = "/api/chat"
    _may_think = False

    @property
    def _think(self) -> str | bool:
        """gpt-oss cannot stop thinking, and answers nothing if told to. Under another name, that is how it shows."""
        return "low" if self._may_think or "gpt-oss" in self.model else False

    def ask(self, instructions: str, episode: str, schema: Schema) -> Answer:
        if (first := super().ask(instructions, episode, schema)).text or self._think:
            return first
        self._may_think = True
        second = super().ask(instructions, episode, schema)
        return Answer(second.text, (first.tokens[0] + second.tokens[0], first.tokens[1] + second.tokens[1]))

    def request(self, instructions: str, episode: str, schema: Schema) -> dict[str, object]:
        # Thoughts would use up the output. Without them some versions ignore `format`, so the prompt has it too.
        instructions = with_schema(instructions, json.dumps(schema))
        # What passes the context is dropped without a word. Each change of its size loads the model again.
        context = 16_384 if estimate(instructions + episode) + self.most_output <= 16_384 else 32_768
        options = {"num_ctx": context, "num_predict": self.most_output, "temperature": 0}
        messages = _chat(instructions, episode)
        return {"messages": messages, "format": schema, "think": self._think, "stream": False, "options": options}

    def answer(self, response: Any) -> Answer:
        tokens = int(response.get("prompt_eval_count", 0)), int(response.get("eval_count", 0))
        text = response["message"]["content"] or (_CUT_OFF if response.get("done_reason") == "length" else "")
        return Answer(str(text), tokens)


SERVICES: dict[str, type[Service]] = {"openai": OpenAI, "anthropic": Anthropic, "ollama": Ollama}


def _chat(instructions: str, episode: str) -> list[dict[str, str]]:
    return [{"role": "system", "content": instructions}, {"role": "user", "content": episode}]
