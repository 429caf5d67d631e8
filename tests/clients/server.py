"""The mock model: one HTTP server on loopback, to which each client brings its wire format."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from tests.clients.script import Player

Json = dict[str, Any]
# Answers a request's path and body with server-sent events, or with None if it has no such path.
Model = Callable[[Player, str, Json], list[Json] | None]


@contextmanager
def serve(model: Model, player: Player) -> Iterator[str]:
    """Run the server and yield its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            try:
                events = model(player, self.path, json.loads(body))
            except Exception as failure:
                player.fail(failure)
                self.send_error(400)  # A client would retry a 500.
                return
            if events is None:
                self.send_error(404)
                return
            stream = "".join(map(_frame, events)).encode()
            with suppress(ConnectionError):
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.send_header("Content-Length", str(len(stream)))
                self.end_headers()
                self.wfile.write(stream)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def since_last_move(messages: list[Json], by_model: Callable[[Json], bool]) -> list[Json]:
    """The end of a conversation, after the last thing that the model said."""
    moves = [index for index, message in enumerate(messages) if by_model(message)]
    return messages[moves[-1] + 1 :] if moves else messages


def _frame(event: Json) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
