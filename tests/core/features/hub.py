"""As much of Hugging Face's protocol as a download needs, served from folders."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

_PATH = re.compile(r"(?:/api/models)?/([^/]+/[^/]+)(?:/(revision|tree|resolve)/([^/]+)/?(.*))?")


def commit(number):
    return f"{number + 1:040x}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name, kind, revision, file = _PATH.fullmatch(unquote(urlsplit(self.path).path)).groups()
        if not (folders := self.server.repositories.get(name)):
            return self.send_error(403)
        number = len(folders) - 1 if revision in (None, "main") else int(revision, 16) - 1
        paths = filter(lambda path: path.is_file(), folders[number].rglob("*"))
        files = {str(path.relative_to(folders[number])): path.read_bytes() for path in paths}
        ids = {path: hashlib.sha1(data).hexdigest() for path, data in files.items()}
        tree = [{"type": "file", "path": p, "size": len(files[p]), "oid": ids[p]} for p in files]
        info = {"id": name, "sha": commit(number), "siblings": [{"rfilename": p} for p in files]}
        body = files.get(file) or json.dumps(tree if kind == "tree" else info).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.send_header("X-Repo-Commit", commit(number))
        self.send_header("ETag", ids.get(file, "none"))
        self.end_headers()
        return self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(repositories):
    """`repositories` has each one's folders, a commit each. Yields the address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.repositories = repositories
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
