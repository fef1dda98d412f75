"""What only a store on S3 can get wrong."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from oplt_service.archive import IMPORT
from oplt_service.archive.s3 import S3Store
from oplt_service.errors import SetupError, UnavailableError


class BreaksOff(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Content-Length", "1000")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"half")

    def log_message(self, *_):
        pass


def test_a_download_that_keeps_breaking_off_is_an_outage(s3_url, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), BreaksOff) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        try:
            with pytest.raises(UnavailableError, match="S3 store"):
                S3Store(s3_url, tmp_path).verify("a", IMPORT)
        finally:
            server.shutdown()


@pytest.mark.parametrize("size", [10, 9_000_000], ids=["whole", "in parts"])
@pytest.mark.parametrize("asked", ["", "when_supported"])
def test_checksum_headers_are_sent_only_if_asked_for(s3_url, tmp_path, monkeypatch, size, asked):
    monkeypatch.delenv("AWS_REQUEST_CHECKSUM_CALCULATION", raising=False)
    if asked:
        monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", asked)
    store, headers = S3Store(s3_url, tmp_path), []
    store._s3.meta.events.register(
        "before-send.s3", lambda request, **_: headers.extend(map(str.lower, request.headers))
    )
    store.put("a", IMPORT, lambda file: file.write(bytes(size)))
    store.verify("a", IMPORT)
    store.delete("a")
    assert "authorization" in headers
    assert any("checksum" in name or "trailer" in name for name in headers) == bool(asked)


def test_a_missing_bucket_is_not_taken_for_a_missing_file(s3_url, tmp_path):
    with pytest.raises(UnavailableError, match="NoSuchBucket"):
        S3Store("s3://absent", tmp_path).verify("a", IMPORT)


@pytest.mark.parametrize("url", ["b/p", "s3://", "s3://key:se/cret@b", "s3://b/p#1", "s3://b?x=1"])
def test_a_url_that_would_be_misread_is_refused(s3_url, url, tmp_path):
    with pytest.raises(SetupError, match="must have the form"):
        S3Store(url, tmp_path)
