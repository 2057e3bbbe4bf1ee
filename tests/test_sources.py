"""Downloads, against a server on the loopback interface."""

import hashlib
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from recsys_book.datasets.sources import Source, sources
from recsys_core.errors import DataUnavailable

FILE = "toy/ratings.csv"
BODY = b"user,item\n" + b"1,2\n" * 100
SHA256 = hashlib.sha256(BODY).hexdigest()
PAGE = b"<!DOCTYPE html><html><body>Please sign in</body></html>"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = {"/page": PAGE, "/other": BODY + b"3,4\n"}.get(self.path, BODY)
        self.send_response(404 if self.path == "/missing" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Type", "text/html" if body is PAGE else "text/plain")
        self.end_headers()
        self.wfile.write(body[:50] if self.path == "/truncated" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RECSYS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("RECSYS_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


@pytest.fixture
def copy(tmp_path):
    path = tmp_path / "data" / FILE
    path.parent.mkdir(parents=True)
    path.write_bytes(BODY)
    return path


def assert_unavailable(source, cache):
    with pytest.raises(DataUnavailable) as caught:
        source.fetch()
    assert all(part in str(caught.value) for part in (source.url, FILE, "RECSYS_DATA"))
    assert [path for path in cache.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize("sha256", [SHA256, None])
def test_a_good_file_is_downloaded_once(server, cache, sha256):
    source = Source(FILE, server.url + "/good", sha256)
    assert source.fetch() == source.fetch() == cache / "data" / FILE
    assert source.fetch().read_bytes() == BODY
    assert server.requests == ["/good"]


def test_a_damaged_cache_is_replaced(server):
    source = Source(FILE, server.url + "/good", SHA256)
    source.fetch().write_bytes(BODY[:9])
    assert source.fetch().read_bytes() == BODY


@pytest.mark.parametrize("path", ["/missing", "/truncated", "/page", "/other"])
def test_a_bad_download_leaves_nothing(server, cache, path):
    assert_unavailable(Source(FILE, server.url + path, SHA256), cache)


@pytest.mark.parametrize("path", ["/missing", "/truncated", "/page"])
def test_a_bad_download_leaves_nothing_where_no_hash_is_known(server, cache, path):
    assert_unavailable(Source(FILE, server.url + path, None), cache)


def test_a_refused_connection(cache):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # holds the port, and never listens
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/good"
        assert_unavailable(Source(FILE, url, SHA256), cache)


def test_a_local_copy_is_used(server, copy):
    assert Source(FILE, server.url + "/good", SHA256).fetch() == copy
    assert server.requests == []


def test_a_local_copy_is_checked(server, copy):
    copy.write_bytes(PAGE)
    with pytest.raises(DataUnavailable, match=re.escape(f"{copy} is not the expected file")):
        Source(FILE, server.url + "/good", SHA256).fetch()
    assert copy.read_bytes() == PAGE


def test_every_source_is_pinned():
    assert sources()
    for source in sources().values():
        assert source.url.startswith("https://")
        assert re.fullmatch("[0-9a-f]{64}", source.sha256)
