"""A stand-in for paid services, on loopback."""

import json
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict


class Service(ThreadingHTTPServer):
    """Answers with `respond(request)`, after first using up `failures`: (status, body, headers) each."""

    def __init__(self, respond, handler=None):
        super().__init__(("127.0.0.1", 0), handler or Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.respond = respond
        self.requests = []
        self.failures = []
        self.declines = lambda request: False
        self.refusal = (400, {"error": "declined"}, {})
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.requests.append(request)
        failures = [self.server.refusal] if self.server.declines(request) else self.server.failures
        status, answer, headers = failures.pop(0) if failures else (200, self.server.respond(request), {})
        data = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        self.send_response(status)
        for name, value in {"Content-Length": str(len(data)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


class Hub(Service):
    """The Hugging Face hub, with the files of a folder as every model's. It fails for the names in `unreachable`."""

    def __init__(self, folder):
        super().__init__(None, HubHandler)
        self.folder = folder
        self.unreachable = set()
        self.is_mirror = False


class HubHandler(Handler):
    def do_GET(self):
        self.server.requests.append(Request(self.path, dict(self.headers), {}))
        name = self.path.partition("/resolve/")[2].partition("/")[2]
        file = self.server.folder / name
        data = file.read_bytes() if file.is_file() else b""
        self.send_response(400 if name in self.server.unreachable else 200 if data else 404)
        headers = {"Content-Length": len(data), "X-Repo-Commit": "0" * 40, "ETag": sha256(data).hexdigest()}
        if not data:
            headers = {"Content-Length": 0} if self.server.is_mirror else headers | {"X-Error-Code": "EntryNotFound"}
        for header, value in headers.items():
            self.send_header(header, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    def do_HEAD(self):
        self.do_GET()
