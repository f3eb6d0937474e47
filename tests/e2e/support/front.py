"""Stands between a controller and the apiserver, where a test can watch its requests and interfere with them."""

import json
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import SimpleQueue

import urllib3

from sandboxlib.folder import Folder


@dataclass(frozen=True)
class Request:
    method: str
    path: str

    @property
    def resource(self) -> str:
        """Such as `placements`, or `placements/status`."""
        below = re.sub(r"^/apis?/(.+?/)?v\d\w*/(namespaces/[^/]+/)?", "", self.path.partition("?")[0])
        return "/".join(below.split("/")[::2])


Answer = tuple[int, bytes]
Interceptor = Callable[[Request, Callable[[], Answer]], Answer | None]
"""Is given a request and the means to pass it on. Returns the answer, or None to hang up."""


class Front(ThreadingHTTPServer):
    """It has no credentials of its own: the controller's token passes through."""

    request_queue_size = 128

    def __init__(self, folder: Folder, kubeconfig: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests: list[Request] = []
        self.intercept: Interceptor = lambda _, forward: forward()
        self.loses_events = False
        self.watches: dict[SimpleQueue[bytes | None], str] = {}
        self.expired: set[str] = set()
        port, authority = folder.settings.ports["kube-apiserver"], str(folder.pki / "ca.crt")
        self.upstream = urllib3.HTTPSConnectionPool("127.0.0.1", port, ca_certs=authority, maxsize=512, retries=False)
        config = json.loads((folder.state / "controller.kubeconfig").read_text())
        config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{self.server_port}"}
        self.kubeconfig = kubeconfig
        kubeconfig.write_text(json.dumps(config))
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def writes(self) -> list[Request]:
        return [request for request in self.requests if request.method != "GET" and request.resource != "leases"]

    def expire_watches(self) -> None:
        """End each watch, and let the next one start from a version that the apiserver has long forgotten."""
        watches = self.watches.copy()
        self.expired |= set(watches.values())
        for events in watches:
            events.put(None)

    def close(self) -> None:
        self.expire_watches()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """Controllers are killed in the middle of requests."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Front

    def serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path)
        self.server.requests.append(request)
        if "watch=1" in self.path:
            self._watch(request)
        elif answer := self.server.intercept(request, lambda: self._forward(body)):
            self.send_response(answer[0])
            self.send_header("Content-Length", str(len(answer[1])))
            self.end_headers()
            self.wfile.write(answer[1])
        else:
            self.close_connection = True

    do_GET = do_POST = do_PATCH = do_DELETE = serve  # noqa: N815

    def log_message(self, *_: object) -> None:
        pass

    def _send(self, body: bytes | None, **options: bool) -> urllib3.BaseHTTPResponse:
        headers = {name: self.headers[name] for name in ("Authorization", "Accept", "Content-Type")}
        return self.server.upstream.urlopen(self.command, self.path, body or None, headers, **options)

    def _forward(self, body: bytes) -> Answer:
        response = self._send(body)
        return response.status, response.data

    def _watch(self, request: Request) -> None:
        if request.resource in self.server.expired:
            self.server.expired.remove(request.resource)
            self.path = re.sub(r"resourceVersion=\d+", "resourceVersion=1", self.path)
        response = self._send(None, preload_content=False)
        events: SimpleQueue[bytes | None] = SimpleQueue()

        def pump() -> None:
            with suppress(urllib3.exceptions.HTTPError, OSError):
                for line in response:
                    events.put(line)
            events.put(None)

        threading.Thread(target=pump, daemon=True).start()
        self.server.watches[events] = request.resource
        try:
            self.send_response(response.status)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            for line in iter(events.get, None):
                if not self.server.loses_events or line.startswith(b'{"type":"ERROR"'):
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
            self.wfile.write(b"0\r\n\r\n")
        finally:
            del self.server.watches[events]
            with suppress(ValueError, RuntimeError, OSError):  # it has ended by itself
                response.shutdown()
