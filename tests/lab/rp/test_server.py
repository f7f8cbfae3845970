"""``qey rp`` as a process, and the guards in front of its routes."""

import contextlib
import http.client
import json
import re
import socket

import pytest

from qey.lab.rp.app import create_app
from tests.host.support import finished, qey, started

ORIGIN = "http://localhost:8000"


@pytest.fixture
def client():
    return create_app(8000).test_client()


def test_it_serves_holds_its_port_and_logs_nothing():
    with started(None, "rp", "--port", "0") as process:
        port = re.search(r"http://localhost:(\d+)", process.stdout.readline())[1]

        def ask(method, path, body=None):
            headers = {"Host": f"localhost:{port}", "Content-Type": "application/json"}
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", int(port))) as link:
                link.request(method, path, body, headers)
                return link.getresponse().read().decode()

        assert 'id="register"' in ask("GET", "/?name=ada")
        choices = {"name": "ada", "algorithms": [-7, -48], "discoverable": True, "pin": False}
        options = json.loads(ask("POST", "/register/begin", json.dumps(choices)))
        assert [entry["alg"] for entry in options["pubKeyCredParams"]] == [-48, -7]

        second = qey(None, "rp", "--port", port)
        assert second == (1, "", f"qey: Port {port} is in use; choose another with --port.\n")
        process.kill()
        assert finished(process)[1:] == ("", "")


def test_a_port_in_use_on_ipv6_alone():
    try:
        other = socket.create_server(("::1", 0), family=socket.AF_INET6)
    except OSError:
        pytest.skip("this computer has no IPv6")
    with other:
        assert "is in use" in qey(None, "rp", "--port", str(other.getsockname()[1])).refusal()


def test_an_impossible_port():
    assert "0 to 65535" in qey(None, "rp", "--port", "65536").refusal()


@pytest.mark.parametrize("host", ["rebound.example:8000", "localhost.example:8000", "localhost:1"])
def test_other_host_names_get_nothing(client, host):
    for path in "/", "/static/page.js":
        assert client.get(path, headers={"Host": host}).status_code == 421
    response = client.post("/sign-in/begin", json={"pin": False}, headers={"Host": host})
    assert response.status_code == 421


def test_the_loopback_address_leads_to_localhost(client):
    assert client.get("/", base_url="http://127.0.0.1:8000").location == ORIGIN


def test_only_small_json_is_read(client):
    def post(data, content_type="application/json"):
        return client.post("/sign-in/begin", base_url=ORIGIN, data=data, content_type=content_type)

    assert post('{"pin": false}').status_code == 200
    assert post('{"pin": false}', "text/plain").status_code == 400
    assert post("[" * 50_000).status_code == 400
    assert post(" " * 100_000).status_code == 413


def test_the_page_may_load_only_its_own_files(client):
    page = client.get("/", base_url=ORIGIN)
    policy = dict(
        rule.split(" ", 1) for rule in page.headers["Content-Security-Policy"].split("; ")
    )
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'", "'script'"}

    paths = re.findall(r'(?:src|href)="([^"]*)"', page.text)
    assert paths
    for path in paths:
        assert path.startswith("/static/")
        with client.get(path, base_url=ORIGIN) as response:
            assert response.status_code == 200
