"""Telegram's Bot API on loopback: it hands a bot the messages that a test sends, and keeps the bot's."""

import json
import queue
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

BOT = {"id": 123456, "is_bot": True, "first_name": "Bot", "username": "test_bot", "can_read_all_group_messages": True}


class MockTelegram(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.updates, self.sent = queue.Queue(), queue.Queue()
        self.ids = count(1000)
        self.chats = {}

    def say(self, *arguments, **chat):
        """Send a message, and wait for the answer."""
        self.send(*arguments, **chat)
        return self.sent.get(timeout=400)

    def send(self, sender, text, group=None, topic=None):
        chat = {"id": group, "type": "supergroup", "title": "Club", "is_forum": bool(topic)}
        chat = self.chats[str(group or sender)] = chat if group else {"id": sender, "type": "private"}
        message = {"message_id": next(self.ids), "date": int(time.time()), "chat": chat, "text": text}
        message["from"] = {"id": sender, "is_bot": False, "first_name": f"Person{sender}"}
        message |= {"message_thread_id": topic, "is_topic_message": True} if topic else {}
        self.updates.put({"update_id": next(self.ids), "message": message})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        chat, result = server.chats.get(str(body.get("chat_id"))), True
        match self.path.rpartition("/")[2]:
            case "getMe":
                result = BOT
            case "getUpdates":
                result = []
                with suppress(queue.Empty):
                    result = [server.updates.get(timeout=1)]
            case "sendMessage":
                result = {"message_id": next(server.ids), "date": int(time.time()), "chat": chat, "text": body["text"]}
                server.sent.put(body["text"])
            case "getChat":
                result = chat
            case "getWebhookInfo":
                result = {"url": ""}
        data = json.dumps({"ok": True, "result": result}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST  # noqa: N815

    def log_message(self, *_):
        pass
