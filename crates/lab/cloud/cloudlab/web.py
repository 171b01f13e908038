"""An HTTP/1.1 server that keeps connections open, and can close one without a reply."""

import re
import socket
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from io import BufferedIOBase
from socketserver import BaseRequestHandler, ThreadingTCPServer

from cloudlab import LAB_ADDRESS


@dataclass
class Request:
    source: str
    method: str
    target: str
    # Names are in lower case.
    headers: dict[str, str]
    body: bytes


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


class Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256


def listen(
    port: int,
    handler: type[BaseRequestHandler],
    address: str = LAB_ADDRESS,
    tls: ssl.SSLContext | None = None,
) -> None:
    server = Server((address, port), handler)
    if tls:
        # Each handshake is left to its own thread, where a silent client holds up no other.
        server.socket = tls.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
    threading.Thread(target=server.serve_forever, daemon=True).start()


def read_chunks(stream: BufferedIOBase) -> tuple[bytes, dict[str, str]]:
    """Gives a chunked body and its trailing headers."""
    chunks = []
    while size := int(stream.readline().split(b";")[0], 16):
        chunks.append(stream.read(size))
        stream.readline()
    trailers = {}
    while line := stream.readline().strip():
        name, _, value = line.decode().partition(":")
        trailers[name.lower()] = value.strip()
    return b"".join(chunks), trailers


def serve(
    port: int,
    answer: Callable[[Request], Reply | None],
    address: str = LAB_ADDRESS,
    tls: ssl.SSLContext | None = None,
) -> None:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def exchange(self) -> None:
            request = self.read_request()
            reply = answer(request) if request else None
            if reply is None:
                self.close_connection = True
                self.connection.shutdown(socket.SHUT_RDWR)
                return
            headers = {name.lower(): value for name, value in reply.headers.items()}
            if self.command != "HEAD" or "content-length" not in headers:
                headers["content-length"] = str(len(reply.body))
            self.send_response_only(reply.status)
            for name, value in {**headers, "date": self.date_time_string()}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(reply.body)

        def read_request(self) -> Request | None:
            """Gives nothing if the client went away in the middle."""
            headers = {name.lower(): value for name, value in self.headers.items()}
            if headers.pop("transfer-encoding", "") == "chunked":
                try:
                    body, _ = read_chunks(self.rfile)
                except ValueError:
                    return None
            else:
                length = int(headers.get("content-length", 0))
                if len(body := self.rfile.read(length)) < length:
                    return None
            # A proxy passes on the whole URL.
            target = re.sub("^http://[^/]*", "", self.path)
            return Request(self.client_address[0], self.command, target, headers, body)

        def handle(self) -> None:
            try:
                super().handle()
            except OSError:
                # Tests kill their clients.
                self.close_connection = True

        do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = exchange

    listen(port, Handler, address, tls)
