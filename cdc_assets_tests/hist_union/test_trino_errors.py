"""An address that answers, and is not a working Trino, gives a message."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cdc_assets.contract.rules import Rules
from cdc_assets.hist_union import jobs
from cdc_assets.hist_union.session import DatabaseError


@pytest.mark.parametrize(("status", "body"), [(401, b"Unauthorized"), (200, b"<html></html>"), (200, b"{}")])
def test_a_server_that_is_not_trino(tmp_path, monkeypatch, status, body):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    for credential in ("TRINO_PASSWORD", "TRINO_JWT"):
        monkeypatch.delenv(credential, raising=False)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        section = {"database": f"trino://me@127.0.0.1:{server.server_port}/hive", "tables": ["s.t"]}
        try:
            with pytest.raises(DatabaseError, match="Cannot talk to Trino"):
                jobs.run(Rules.model_validate({"hist_union": section}, context={"folder": tmp_path}))
        finally:
            server.shutdown()
