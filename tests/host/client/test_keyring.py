"""A listing by credential management, which another maker's key gets, outlives its token.

Replacing the token ends it just as its time limit does.
"""

import pytest

from qey.errors import QeyError
from qey.host.client.keyring import Keyring
from tests.host.support import PIN, accepts, add_passkey
from tests.support.sessions import Answers, open_session


@pytest.fixture
def ids(key, monkeypatch):
    monkeypatch.setattr("qey.host.client.keyring.is_qey", lambda ctap: False)
    return [add_passkey(key, site, name) for site in ("a.example", "b.example") for name in "xy"]


@pytest.mark.parametrize("read_only_token", [True, False])
def test_a_listing_survives_the_end_of_its_token(key, ids, read_only_token):
    session = open_session(key.connect(), Answers(PIN))
    session.ctap.info.options["perCredMgmtRO"] = read_only_token
    keyring = Keyring(session)
    moments = [1, 2]  # within a site, and between two

    def interrupt(done):
        if done in moments:
            moments.remove(done)
            assert accepts(key, PIN)

    passkeys = keyring.passkeys(interrupt)
    assert not moments
    assert [passkey.id for passkey in passkeys] == ids

    assert accepts(key, PIN)
    keyring.delete(passkeys[0])
    assert keyring.count() == 3


def test_endless_interruption_is_reported(key, ids):
    keyring = Keyring(open_session(key.connect(), Answers(PIN)))
    with pytest.raises(QeyError, match="close other programs"):
        keyring.passkeys(lambda done: add_passkey(key, "c.example", "z"))
