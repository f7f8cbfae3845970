"""``qey test-key``, as a program in any language uses it."""

import contextlib
import json
import subprocess
import sys

import pytest
import webauthn
from fido2.utils import websafe_decode

from tests.support.commands import qey, refusal
from tests.testing import test_nulls
from tests.testing.test_emulated_key import ORIGIN, PASSKEY, algorithm, creation, expected, request

LIMIT = 1 << 20
GET = {"get": request(), "origin": ORIGIN}


@contextlib.contextmanager
def running(*flags):
    def ask(line, end=b"\n"):
        process.stdin.write((line if isinstance(line, bytes) else json.dumps(line).encode()) + end)
        process.stdin.flush()
        return json.loads(process.stdout.readline())

    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "qey", "test-key", *flags], **pipes) as process:
        yield ask
        assert (*process.communicate(), process.returncode) == (b"", b"", 0)


@pytest.fixture(scope="module")
def ask():
    with running() as ask:
        yield ask


def nested(depth):
    return json.dumps(GET).replace('{"chall', f'{{"x": {"[" * depth}{"]" * depth}, "chall').encode()


def test_a_passkey_signs_in_during_a_later_run(tmp_path):
    options = creation(**PASSKEY, **algorithm(-49))
    with running("--state", tmp_path, "--pin", "123456") as ask:
        assert ask({"setBackupFlags": {"eligible": True, "state": True}}) == {}
        made = ask({"create": options, "origin": ORIGIN})
    registered = webauthn.verify_registration_response(
        **made, supported_pub_key_algs=[-49], **expected(options)
    )
    with running("--state", tmp_path, "--pin", "123456") as ask:
        assert ask({"replug": {}}) == {}
        signed = webauthn.verify_authentication_response(
            **ask(GET | {"account": "ada", "wrong": None}),
            credential_public_key=registered.credential_public_key,
            credential_current_sign_count=0,
            **expected(GET["get"]),
        )
        assert signed.user_verified and signed.credential_backed_up
        untouched = {"error": "NotAllowedError", "reason": "the key was not touched"}
        assert ask(GET | {"touch": False}) == untouched
        framed = ask(GET | {"topOrigin": "https://example.com/shop", "wrong": "type"})
    assert json.loads(websafe_decode(framed["credential"]["response"]["clientDataJSON"])) == {
        "type": "webauthn.create",
        "challenge": GET["get"]["challenge"],
        "origin": ORIGIN,
        "crossOrigin": True,
        "topOrigin": "https://example.com",
    }


@pytest.mark.parametrize(
    ("line", "error"),
    [
        (b"", "SyntaxError: the request is not JSON"),
        (b"\xff{}", "SyntaxError: the request is not JSON"),
        (b"9" * 5000, "SyntaxError: the request is not JSON"),
        (b"[]", "TypeError: the request must be an object"),
        ({}, "TypeError: the request must have one of create, get"),
        (GET | {"create": {}}, "TypeError: the request must have one of"),
        ({"get": request()}, "TypeError: origin must be a string"),
        (GET | {"get": None}, "TypeError: get must be an object"),
        (GET | {"touch": "no"}, "TypeError: touch must be true or false"),
        (GET | {"tuoch": False}, "TypeError: the request cannot have the member 'tuoch'"),
        (GET | {"wrong": "nothing"}, "TypeError: wrong must be one of"),
        (GET | {"origin": "https://["}, "SecurityError: the origin is no address"),
        ({"setBackupFlags": {"eligible": True}}, "TypeError: state must be true or false"),
        (nested(30), "NotAllowedError: NO_CREDENTIALS"),
        (nested(31), "TypeError: the request is nested more than 32 deep"),
        (nested(100_000), "TypeError: the request is nested more than 32 deep"),
        (b"{}".ljust(LIMIT), "TypeError: the request must have one of"),
        (b"{}".ljust(LIMIT + 1), f"TypeError: the request has more than {LIMIT} bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_gets_one_error_and_the_next_works(ask, line, error):
    assert "{error}: {reason}".format(**ask(line)).startswith(error)
    assert "credential" in ask({"create": creation(), "origin": ORIGIN})


def test_an_endless_line_is_refused_before_it_ends(ask):
    assert "more than" in ask(b" " * (LIMIT + 1), end=b"")["reason"]
    assert "NO_CREDENTIALS" in ask(b"x" * 2 * LIMIT + b"\n" + json.dumps(GET).encode())["reason"]


@pytest.mark.parametrize(
    "odd", [1.5, 10**30, True, "\ud800", "A" * 20_000, [[]], {"a": []}], ids=type
)
def test_no_value_of_any_member_ends_the_program(odd):
    with running() as ask:
        origin = {"origin": "http://localhost"}
        made = ask({"create": test_nulls.CREATION} | origin)["credential"]
        for call, options in (
            ("create", test_nulls.CREATION),
            ("get", test_nulls.request(made["id"])),
        ):
            for path, changed in test_nulls.with_each_null(options):
                line = json.dumps({call: changed} | origin).replace("null", json.dumps(odd))
                assert list(ask(line.encode())) in (["credential"], ["error", "reason"]), path


def test_a_key_that_cannot_start_says_why(tmp_path):
    assert "did not take the PIN" in refusal(qey("test-key", "--pin", "1"))
    (tmp_path / "file").touch()
    assert "did not start" in refusal(qey("test-key", "--state", tmp_path / "file"))
