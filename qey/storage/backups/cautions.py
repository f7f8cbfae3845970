"""Finds what the owner of a restored or updated key must be told of its contents."""

from qey.shared.changes import Cautions
from qey.shared.kinds import IN_SLOTS, Purpose
from qey.shared.otp import Stored
from qey.storage.contents.credential import Origin
from qey.storage.contents.vault import Ciphers
from qey.storage.history.layout import Layout
from qey.storage.history.merging import History
from qey.storage.history.things import Thing


def cautions(history: History, layout: Layout) -> Cautions:
    things = [each.thing for each in layout.values()]
    accounts = (each for each in things if each.purpose is Purpose.OTP)
    return Cautions(
        counting=_counting(history, things) if history.has_counting_ids else (),
        others_may_count=history.has_counting_ids,
        has_hotp=any(Stored.decode(each.data).is_hotp for each in accounts),
        keys_aside=sum(each.aside and each.thing.purpose in IN_SLOTS for each in layout.values()),
        can_be_updated=bool(history.ring.proofs()),
    )


def _counting(history: History, things: list[Thing]) -> list[tuple[str, str]]:
    """Name the passkeys whose counters twins cannot share."""
    ciphers = Ciphers(history.ring)
    return sorted(
        each.names()
        for each in things
        if each.purpose is Purpose.SIGN_IN
        and (found := ciphers.unwrap(each.id, each.rp_id_hash))
        and found.credential.origin is not Origin.CTAP2
    )
