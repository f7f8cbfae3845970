"""Cards that were only flashed go through set-up, a change of protection and life as a spare."""

import re

from tests.support.rig import PERMISSION, PIN, RP, verify

STRONGER, SPARES = "another long PIN", "the spare's own PIN"
FIRST, SECOND = "/run/first", "/run/second"


def run(pi, *words, typed):
    status, said = pi.qey(*words, input="".join(f"{line}\n" for line in typed))
    assert status == 0, said
    return said


def passkey(pi, name):
    token = pi.token(PERMISSION.MAKE_CREDENTIAL, RP, STRONGER)
    return pi.register(-48, user={"id": name}, rk=True, token=token)


def test_set_up_protect_and_spare(flash, plug_in):
    with plug_in(flash()) as pi:
        said = run(pi.connect(), "setup", typed=[PIN])
        code = re.search(r"(?m)^(\w{5} ){7}\w{5}$", said)[0]
        assert "A new backup" in said
        said = run(pi, "protect", "pin", "--yes", typed=[PIN, STRONGER])
        first = pi.fetch(re.search(r"backup is in (\S+)", said)[1])
        made = passkey(pi, b"ann")
        run(pi, "backup", SECOND, typed=[STRONGER])
        second = pi.fetch(SECOND)

    with plug_in(flash()) as pi:
        pi.connect().send(FIRST, first)
        pi.send(SECOND, second)
        run(pi, "spare", FIRST, "--protect", "pin", typed=[code, SPARES])
        assert "1 added" in run(pi, "spare", SECOND, typed=[SPARES])
        verify(made, pi.sign_in(token=pi.token(PERMISSION.GET_ASSERTION, RP, SPARES)))
