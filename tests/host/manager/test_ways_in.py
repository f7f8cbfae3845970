"""Another site, another port, another user and another computer get nothing."""

import contextlib
import http.client
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from qey.host import manager as package
from qey.host.manager import launching
from qey.host.manager.access import Secret
from tests.host.support import info
from tests.support.manager import manager
from tests.usb.chromium import blank_site

PATHS = ["hello", "watch", "look", "start", "answer", "cancel"]


def own_headers(server):
    origin, _, secret = server.address.partition("/#")
    return {"Origin": origin, "Qey-Page": secret[:32], "Content-Type": "application/json"}


def ask(server, path, body="{}", method="POST", **changes):
    headers = {name: value for name, value in (own_headers(server) | changes).items() if value}
    with contextlib.closing(http.client.HTTPConnection(urlsplit(server.address).netloc)) as link:
        link.request(method, path, body, headers)
        reply = link.getresponse()
        return reply.status, reply.headers, reply.read().decode()


@pytest.mark.parametrize(
    "changes",
    [
        {"Qey-Page": None},
        {"Qey-Page": "0" * 32},
        {"Qey-Page": "é"},
        {"Origin": None},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "https://example.com"},
        {"Host": "rebound.example"},
    ],
    ids=str,
)
def test_a_request_needs_the_secret_the_origin_and_the_host(server, changes):
    assert "empty" in ask(server, "/api/look")[2]
    for path in PATHS:
        status, headers, body = ask(server, f"/api/{path}", **changes)
        assert status in (403, 421) and list(json.loads(body)) == ["error"]
        assert "Qey-Manager" not in headers and "Access-Control-Allow-Origin" not in headers


def test_each_launch_has_its_own_secret_on_loopback_alone(server):
    port = urlsplit(server.address).port
    with pytest.raises(OSError):
        socket.create_connection(("127.0.0.2", port), 5)
    server.kill(), server.wait()
    with manager("--udp", 1, "--port", port) as second:
        assert ask(second, "/api/hello")[0] == 200 and ask(server, "/api/hello")[0] == 403


def test_nothing_is_cached_or_loaded_from_elsewhere_and_the_page_has_no_secret(server):
    files = [f"/static/{each.name}" for each in Path(package.__file__).parent.glob("static/*")]
    for path in ["/", *files]:
        status, headers, body = ask(server, path, None, "GET", **{"Qey-Page": None})
        assert (status, headers["Cache-Control"], headers["Set-Cookie"]) == (200, "no-store", None)
        assert headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert not re.search("[0-9a-f]{32}|https?:|localStorage|sessionStorage|innerHTML", body)


def test_bad_requests_are_refused_and_nothing_is_changed(server, new_key):
    for body in ["[" * 100_000, "[]", '{"action": 1}', '{"action": "reset", "given": []}']:
        assert ask(server, "/api/start", body)[0] == 400
    assert ask(server, "/api/start", '{"action": "_chosen", "given": {}}')[0] == 404
    assert ask(server, "/api/start", None, **{"Content-Length": "99000000"})[0] == 413
    assert ask(server, "/api/answer", '{"job": "1", "answer": "x"}')[0] == 410
    for action, given in [("restore", {"file": "!"}), ("new_key", {"kind": 1}), ("protect", {})]:
        said = ask(server, "/api/start", json.dumps({"action": action, "given": given}))[2]
        assert "failed" in said and "fault of its own" not in said
    assert not info(new_key).options["clientPin"]


def status_for(user, server, source):
    program = f"""import os, encodings.idna, http.client
os.setuid({user})
link = http.client.HTTPConnection({urlsplit(server.address).netloc!r}, source_address={source})
link.request("POST", "/api/look", headers={own_headers(server)})
print(link.getresponse().status)"""
    return int(subprocess.check_output([sys.executable, "-c", program]))


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="It takes root, on Linux.")
def test_another_user_gets_nothing_even_with_the_secret(server):
    assert status_for(0, server, ("127.0.0.1", 0)) == 200
    assert status_for(65534, server, ("127.0.0.1", 0)) == 403
    with socket.create_connection(("127.0.0.1", urlsplit(server.address).port)) as owners:
        assert status_for(65534, server, ("127.0.0.2", owners.getsockname()[1])) == 403


def test_a_page_on_another_port_cannot_ask_frame_or_load_it(server, devtools):
    origin, headers = own_headers(server)["Origin"], json.dumps(own_headers(server))
    with blank_site() as other:
        devtools.visit(other.replace("localhost", "127.0.0.1"))
        outcomes = devtools.evaluate(f"""Promise.all([
            fetch("{origin}/api/look", {{method: "POST", headers: {headers}}}),
            fetch("{origin}/api/look", {{method: "POST", mode: "no-cors"}}),
            import("{origin}/static/server.js"),
        ].map(attempt => attempt.then(() => "got it", () => "refused")))""")
        assert outcomes == ["refused"] * 3
        devtools.evaluate(f"""new Promise(onload => document.body.append(
            Object.assign(document.createElement("iframe"), {{src: "{server.address}", onload}})
        ))""")
        [frame] = devtools.send("Page.getFrameTree")["frameTree"]["childFrames"]
        assert frame["frame"]["url"].startswith("chrome-error:")
    devtools.visit("about:blank")


def test_the_browser_is_sent_only_to_the_manager_that_was_started_for_it(monkeypatch):
    """With an ordinary process in place of Windows' elevated one."""
    with contextlib.ExitStack() as started:

        def start(arguments):
            process = started.enter_context(subprocess.Popen([sys.executable, *arguments]))
            started.callback(process.kill)

        monkeypatch.setattr(launching, "_run_as_administrator", start)
        port = urlsplit(launching.elevated(0, secret := Secret.new())).port
        assert launching._answers(port, secret)
        assert not launching._answers(port, secret._replace(manager="0" * 32))


def test_another_accounts_manager_keeps_backups_in_the_owners_folder(
    monkeypatch, emulate, data_folder, tmp_path
):
    administrator = os.environ | dict.fromkeys(("HOME", "XDG_DATA_HOME"), str(tmp_path / "other"))
    administrator["QEY_UDP"] = str(emulate().emulator.port)
    with contextlib.ExitStack() as started:

        def start(arguments):
            process = subprocess.Popen([sys.executable, *arguments], env=administrator)
            started.callback(started.enter_context(process).kill)

        monkeypatch.setattr(launching, "_run_as_administrator", start)
        server = SimpleNamespace(address=launching.elevated(0, Secret.new()))
        link = http.client.HTTPConnection(urlsplit(server.address).netloc)
        started.callback(link.close)
        link.request("POST", "/api/look", "{}", own_headers(server))
        assert json.load(link.getresponse())["backups"]["folder"] == str(data_folder)
