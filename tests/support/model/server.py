"""The HTTP side of the scripted model: keep-alive connections and chunked event streams."""

import contextlib
import json
import select
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_POLL_SECONDS = 0.01


class Server(ThreadingHTTPServer):
    """Calls `answer` with a `Connection` for each POST, on that connection's thread."""

    daemon_threads = False
    request_queue_size = 64

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Connection)
        self.answer = answer
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._sockets = []
        self._is_stopping = False
        self._thread = threading.Thread(target=self._accept_until_stopped)
        self._thread.start()

    def stop(self):
        self._is_stopping = True
        socket.create_connection(self.server_address).close()  # This ends the thread's wait.
        self._thread.join()
        for client in self._sockets:
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
        self.server_close()

    def process_request(self, request, client_address):
        self._sockets.append(request)
        super().process_request(request, client_address)

    def _accept_until_stopped(self):
        while not self._is_stopping:
            self.handle_request()


class Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # A client may leave at any moment; that is how it cancels.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self.send_json(404, {"error": {"message": f"Not found: {self.path}"}})

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(body) == length:
            self.server.answer(self, body)

    def send_json(self, status, value, headers=None):
        self.send_body(status, json.dumps(value).encode(), headers)

    def send_body(self, status, body, headers=None):
        streamed = body.startswith((b"data:", b"event:", b":"))
        kind = "text/event-stream" if streamed else "application/json"
        extra = {name.lower(): value for name, value in (headers or {}).items()}
        self._begin(status, {"content-type": kind, "content-length": len(body), **extra})
        self.wfile.write(body)

    def begin_stream(self):
        self._begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})

    def send_events(self, events):
        for event in events:
            self._chunk(event.encode())

    def end_stream(self):
        self._chunk(b"")

    def stays_until(self, event):
        """Waits for `event`, and returns False if the connection is closed first."""
        while not event.is_set():
            if select.select([self.connection], [], [], _POLL_SECONDS)[0]:
                return False
        return True

    def log_message(self, *_):
        pass

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
