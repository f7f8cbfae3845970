"""The page, when its site has stopped, hangs or has lost its port."""

import http.server
import signal
import threading

import pytest


def test_the_advice_brings_a_stopped_site_back(visitor, server):
    server.stop()
    problem, command = visitor.press("register", "error").split(": ")
    assert "does not answer" in problem
    server.start(command)
    assert visitor.press("register").startswith("Registered.")


def test_a_hung_site_is_named_and_may_still_answer(visitor, server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        visitor.click("register")
        assert "Touch" not in visitor.text("status")
        assert visitor.await_status("not answering").endswith(f"qey rp --port {server.port}")
        assert visitor.ask("register", "e.ariaDisabled") == "false"
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert visitor.outcome("ok").startswith("Registered.")


@pytest.mark.parametrize(("status", "body"), [(200, b"<h1>Hello</h1>"), (404, b'{"error": 1}')])
def test_another_program_on_the_port(visitor, server, status, body):
    class Other(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    server.stop()
    with http.server.ThreadingHTTPServer(("127.0.0.1", server.port), Other) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        try:
            assert "Another program answers" in visitor.press("register", "error")
        finally:
            other.shutdown()
