"""The key works its status out from all that it holds, so a job asks for it once."""

import pytest

from qey.host.client.otp import Otp
from qey.host.client.session import Session
from qey.host.client.smart_card import SmartCard
from qey.shared.otp import Account
from tests.support.rig import PIN
from tests.support.sessions import Answers, open_session


@pytest.mark.parametrize(
    "job",
    [
        lambda session: Otp(session).add([Account("bank", b"secret")]),
        lambda session: SmartCard(session).put_challenge(2),
    ],
    ids=["account", "challenge"],
)
def test_making_a_secret_reads_the_status_once(blank_core, monkeypatch, job):
    blank_core.pin.set_pin(PIN)
    read, reads = Session.qey_status, []
    monkeypatch.setattr(Session, "qey_status", lambda session: reads.append(1) or read(session))
    job(open_session(blank_core, Answers(PIN)))
    assert len(reads) == 1
