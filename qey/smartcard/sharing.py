"""Notices that another program has reset the card under gpg.

ykman cuts the card's power whenever it lets go of it. PC/SC then voids the connection that gpg's
scdaemon keeps, but scdaemon finds that out only by failing its next job. What it does watch for is
a card that leaves its reader. So after such a reset the card leaves for a moment, and gpg starts
afresh.

No program can reach a card that is out, so it leaves only if gpg was there, and only once the other
program has finished: ykman connects again at once, and may then wait for its user.
"""

import math
from collections.abc import Callable
from enum import Enum, auto

from qey.smartcard.apdu import Apdu

QUIET_TIME = 1.0  # seconds without a command after a reset, which show that its program has ended

_SELECT = (0xA4, 0x0400)
_GET_AID = (0xCA, 0x004F)  # scdaemon and OpenSC ask for this when they connect; ykman does not


class _Gpg(Enum):
    ABSENT = auto()
    ALONE = auto()  # a reset now is gpg's own, or comes after it has gone
    SHARING = auto()  # another program has selected an application since


class Sharing:
    """Follows the commands and the resets, and says when the card should leave its reader."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._gpg = _Gpg.ABSENT
        self._leave_at = math.inf

    @property
    def seconds_until_leaving(self) -> float:
        return max(0.0, self._leave_at - self._clock())

    def note_command(self, apdu: Apdu) -> None:
        self._leave_at = math.inf
        if (apdu.ins, apdu.parameters) == _GET_AID:
            self._gpg = _Gpg.ALONE
        elif (apdu.ins, apdu.parameters) == _SELECT and self._gpg is _Gpg.ALONE:
            self._gpg = _Gpg.SHARING

    def note_reset(self) -> None:
        if self._gpg is _Gpg.SHARING:
            self._leave_at = self._clock() + QUIET_TIME
        else:
            self._gpg = _Gpg.ABSENT

    def note_leaving(self) -> None:
        self._gpg, self._leave_at = _Gpg.ABSENT, math.inf
