"""A stand-in for Backblaze B2's S3 API, on loopback. It has one bucket, and checks no signature."""

import re
from hashlib import sha256
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlsplit

from support.mock_services import Service


class Bucket(Service):
    """B2 refuses a conditional PUT. Some other servers `ignore_conditions`. `before_put` is told each file's name."""

    def __init__(self):
        super().__init__(None, BucketHandler)
        self.files = {}
        self.ignore_conditions = False
        self.before_put = lambda name: None
        # With no key, obstore would ask a cloud's metadata service for one.
        self.options = {"endpoint": self.url, "access_key_id": "made-up", "secret_access_key": "made-up"}


class BucketHandler(BaseHTTPRequestHandler):
    @property
    def name(self):
        return unquote(urlsplit(self.path).path).removeprefix("/").partition("/")[2]

    def do_PUT(self):
        data = self.body()
        if ("If-None-Match" in self.headers or "If-Match" in self.headers) and not self.server.ignore_conditions:
            return self.fail(
                501, "NotImplemented", "A header you provided implies functionality that is not implemented"
            )
        self.server.before_put(self.name)
        self.server.files[self.name] = data
        return self.answer(200)

    def do_GET(self):
        if not self.name:
            return self.listing(**dict(parse_qsl(urlsplit(self.path).query)))
        if (data := self.server.files.get(self.name)) is None:
            return self.fail(404, "NoSuchKey", "Key not found")
        return self.answer(200, data)

    def do_POST(self):
        """Deleting objects in bulk, which is how obstore deletes even one."""
        names = re.findall("<Key>(.*?)</Key>", self.body().decode())
        for name in names:
            self.server.files.pop(name, None)
        deleted = "".join(f"<Deleted><DeleteMarker>true</DeleteMarker><Key>{name}</Key></Deleted>" for name in names)
        self.answer(200, f"<DeleteResult>{deleted}</DeleteResult>".encode())

    def listing(self, prefix="", delimiter=None, **others):
        names = [name for name in sorted(self.server.files) if name.startswith(prefix)]
        details = "<Size>1</Size><LastModified>2026-03-01T09:00:00.000Z</LastModified>"
        shown = (name for name in names if not delimiter or delimiter not in name.removeprefix(prefix))
        contents = "".join(f"<Contents><Key>{name}</Key>{details}</Contents>" for name in shown)
        self.answer(200, f"<ListBucketResult>{contents}</ListBucketResult>".encode())

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def fail(self, status, code, message):
        self.answer(status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode())

    def answer(self, status, data=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("ETag", f'"{sha256(data).hexdigest()[:32]}"')
        self.send_header("Last-Modified", "Sun, 01 Mar 2026 09:00:00 GMT")
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
