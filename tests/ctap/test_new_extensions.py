"""What the commands promise to any extension, shown with one that exists only here."""

import pytest
from fido2 import cbor

from qey.ctap import extensions
from qey.ctap.extensions.base import Extension
from tests.support.commands import snapshot
from tests.support.rig import ERR, fails, verify


class Padding(Extension):
    identifier = "padding"

    def registration_input(self, inputs):
        return inputs.unsigned(self.identifier)

    def register(self, size, draft):
        draft.outputs[self.identifier] = bytes(size)

    sign_in_input, sign_in = registration_input, register


@pytest.fixture(autouse=True)
def _added(monkeypatch):
    monkeypatch.setattr(extensions, "EXTENSIONS", [*extensions.EXTENSIONS, Padding()])


def test_a_registration_too_large_to_answer_stores_nothing(blank_core):
    user = {"id": b"same account"}
    for kept in range(2):  # on an empty key, and over an existing passkey
        before = snapshot(blank_core.directory)
        with fails(ERR.REQUEST_TOO_LARGE):
            blank_core.passkey(alg=-50, user=user, extensions={"padding": 300})
        assert snapshot(blank_core.directory) == before
        assert blank_core.store.credentials.count() == kept
        verify(blank_core.passkey(user=user), blank_core.sign_in())
    assert blank_core.faults == []


def test_the_largest_reply_is_7609_bytes(blank_core):
    made = blank_core.register(-8)  # whose signatures have one size

    def size(padding):
        reply = blank_core.sign_in(made, extensions={"padding": padding})
        return 1 + len(cbor.encode({1: reply.credential, 2: reply.auth_data, 3: reply.signature}))

    most = 1000 + 7609 - size(1000)
    assert size(most) == 7609
    with fails(ERR.REQUEST_TOO_LARGE):
        size(most + 1)


def test_a_reply_that_was_too_large_has_no_next(blank_core):
    blank_core.passkey(), blank_core.passkey()
    with fails(ERR.REQUEST_TOO_LARGE):
        blank_core.sign_in(extensions={"padding": 7609})
    assert blank_core.status(0x08) == ERR.NOT_ALLOWED
