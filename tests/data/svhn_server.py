"""A web server on this machine, which stands in for the one that SVHN is downloaded from."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from digits_jax.data.datasets.download import RemoteFile


@contextmanager
def serve(contents, monkeypatch):
    """Serve a training file and a test file, which `contents` gives by name.

    A test may set the server's `fault` to make it misbehave, or `chunked` to make it send a file in
    pieces without saying its size. It counts its `requests`, and describes its `files` by split.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = contents[self.path[1:]]
            server.requests += 1
            faulty_bodies = {"cut": body[:5000], "corrupt": body[::-1], "endless": body * 20}
            sent = faulty_bodies.get(server.fault, body)
            self.send_response(404 if server.fault == "absent" else 200)
            if server.chunked:
                self.send_header("Transfer-Encoding", "chunked")
                pieces = [sent[start : start + 4096] for start in range(0, len(sent), 4096)]
                sent = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])
            else:
                self.send_header("Content-Length", str(max(len(body), len(sent))))
            self.end_headers()
            self.wfile.write(sent)

        def log_message(self, *_):
            pass

    files = {
        split: RemoteFile(name, len(body), hashlib.sha256(body).hexdigest())
        for split, (name, body) in zip(("train", "test"), contents.items(), strict=True)
    }
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # A stopped download would print a traceback.
        server.fault = None
        server.requests = 0
        server.chunked = False
        monkeypatch.setenv("DIGITS_JAX_SVHN_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.files = files
        yield server
        server.shutdown()
