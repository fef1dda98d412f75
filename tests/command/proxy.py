"""A proxy in front of a test's own service, which loses requests and replies on demand."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import orjson


@contextmanager
def faulty_proxy(service):
    """Each POST takes the next of `.faults`: a status to refuse with, "lose" the reply, or None.

    Each error reply is passed through `.rewrite`.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fault = None
            if self.command == "POST":
                proxy.bodies.append(body)
                fault = proxy.faults.pop(0) if proxy.faults else None
            if isinstance(fault, int):
                return self.answer(fault, b'{"detail": "Refused by the proxy."}')
            headers = dict(self.headers)
            reply = service.http.request(self.command, self.path, content=body, headers=headers)
            content = orjson.dumps(proxy.rewrite(reply.json())) if reply.is_error else reply.content
            return None if fault == "lose" else self.answer(reply.status_code, content)

        do_POST = do_GET

        def answer(self, status, body):
            self.send_response(status)
            self.send_header("Retry-After", str(proxy.retry_after))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        proxy.faults, proxy.bodies, proxy.retry_after = [], [], 0
        proxy.rewrite = dict
        thread = threading.Thread(target=proxy.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
            thread.join()
