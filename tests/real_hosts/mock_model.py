"""A language model on loopback that speaks the APIs of Anthropic, OpenAI and Google, and follows a script."""

import json
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

REPLY = "Noted, and nothing more to add."


@dataclass(frozen=True)
class Call:
    """A tool call. Codex's JavaScript tool takes text for its arguments."""

    tool: str
    arguments: dict | str
    namespace: str | None = None


class MockModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[str] = []
        self.input_tokens = 100
        self._script: list[tuple[str, Call | str]] = []

    def on(self, cue: str, answer) -> None:
        """Give this answer once, to the next request that holds the cue. A function is called for it then."""
        self._script.append((cue, answer))

    def answer(self, request: str) -> Call | str:
        self.requests.append(request)
        for step in self._script:
            if step[0] in request:
                self._script.remove(step)
                return step[1]() if callable(step[1]) else step[1]
        return REPLY


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = json.dumps(body, ensure_ascii=False)
        endpoint = self.path.partition("?")[0].replace(":", "/").rpartition("/")[2]
        tokens = self.server.input_tokens
        match endpoint:
            case "messages":
                self._stream(_anthropic(self.server.answer(request), tokens, body["model"]))
            case "responses":
                self._stream(_openai(self.server.answer(request), tokens))
            case "completions":
                self._stream(_chat(self.server.answer(request)))
            case "streamGenerateContent":
                self._stream([_google(self.server.answer(request), tokens)])
            case "generateContent":
                self._send("application/json", json.dumps(_google(self.server.answer(request), tokens)))
            case "count_tokens" | "countTokens":
                self._send("application/json", json.dumps({"input_tokens": 100, "totalTokens": 100}))
            case _:
                self.send_error(404)

    def _stream(self, events):
        def frame(event):
            name = f"event: {event['type']}\n" if "type" in event else ""
            return f"{name}data: {json.dumps(event)}\n\n"

        self._send("text/event-stream", "".join(map(frame, events)))

    def _send(self, content_type, text):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _anthropic(answer, tokens, model):
    if isinstance(answer, Call):
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": answer.tool, "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}, "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta, reason = {"type": "text_delta", "text": answer}, "end_turn"
    message = {
        "id": f"msg_{uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
    }
    return [
        {
            "type": "message_start",
            "message": message | {"usage": {"input_tokens": tokens, "output_tokens": 1}},
        },
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]


def _openai(answer, tokens):
    id = uuid4().hex
    match answer:
        case Call(tool, str(source)):
            item = {"type": "custom_tool_call", "call_id": id, "name": tool, "input": source}
        case Call(tool, arguments, namespace):
            item = {"type": "function_call", "call_id": id, "name": tool, "namespace": namespace}
            item["arguments"] = json.dumps(arguments)
        case text:
            item = {"type": "message", "role": "assistant", "id": f"msg_{id}", "phase": "final_answer"}
            item["content"] = [{"type": "output_text", "text": text}]
    usage = {"input_tokens": tokens, "output_tokens": 5, "total_tokens": tokens + 5}
    return [
        {"type": "response.created", "response": {"id": f"resp_{id}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{id}", "usage": usage}},
    ]


def _chat(answer):
    if isinstance(answer, Call):
        function = {"name": answer.tool, "arguments": json.dumps(answer.arguments)}
        delta = {
            "tool_calls": [{"index": 0, "id": f"call_{uuid4().hex[:8]}", "type": "function", "function": function}]
        }
    else:
        delta = {"content": answer}
    choices = [{"delta": delta}, {"delta": {}, "finish_reason": "stop" if "content" in delta else "tool_calls"}]
    return [{"id": "chat", "object": "chat.completion.chunk", "choices": [{"index": 0} | one]} for one in choices]


def _google(answer, tokens):
    if isinstance(answer, Call):
        part = {"functionCall": {"name": answer.tool, "args": answer.arguments}}
    else:
        part = {"text": answer}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": tokens,
            "candidatesTokenCount": 5,
            "totalTokenCount": tokens + 5,
        },
    }
