"""Each imported account gives the one-time code that an independent program gives."""

import time

import pyotp
import pyotp.contrib
import pytest

from qey.host.client.otp import Otp
from qey.host.client.session import Session
from qey.host.otp import adding, links
from tests.host.otp.samples import ACCOUNTS, BASE_32, FILES, parsed
from tests.support.sessions import Answers

NOW = 1_800_000_029
EXPECTED = [
    pyotp.TOTP(BASE_32).at(NOW),
    pyotp.TOTP(BASE_32, digits=8, digest="sha256", interval=60).at(NOW),
    pyotp.HOTP(BASE_32).at(7),
    pyotp.contrib.Steam(BASE_32).at(NOW),
]


@pytest.mark.parametrize("app", FILES)
def test_an_export_gives_pyotps_codes_on_the_key(core, monkeypatch, app):
    with Session(None, Answers(), device=core.ctap.device) as session:
        otp, found = Otp(session), parsed(FILES[app])
        adding.add_all(otp, found, touch=False)
        monkeypatch.setattr(time, "time", lambda: NOW)
        assert [otp.code(each.id).digits for each in found.accounts] == EXPECTED


def test_pyotp_makes_the_same_codes_from_the_exported_links():
    usual, odd, counting = (pyotp.parse_uri(links.write(each)) for each in ACCOUNTS[:3])
    assert [usual.at(NOW), odd.at(NOW), counting.at(0)] == EXPECTED[:3]
    assert (usual.issuer, usual.name) == ("Bänk", "me@example.com")
