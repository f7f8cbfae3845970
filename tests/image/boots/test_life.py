"""Cards that were only flashed go through set-up, a change of protection and life as a spare."""

import re
import shutil

from tests.support.rig import PERMISSION, PIN, RP, verify

STRONGER, SPARES = "another long PIN", "the spare's own PIN"


def run(pi, *words, typed):
    status, said = pi.qey(*words, input="".join(f"{line}\n" for line in typed))
    assert status == 0, said
    return said


def passkey(pi, name):
    token = pi.token(PERMISSION.MAKE_CREDENTIAL, RP, STRONGER)
    return pi.register(-48, user={"id": name}, rk=True, token=token)


def test_set_up_protect_and_spare(flash, plug_in, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    with plug_in(flash()) as pi:
        said = run(pi.connect(), "setup", typed=[PIN])
        code = re.search(r"(?m)^(\w{5} ){7}\w{5}$", said)[0]
        assert "A new backup" in said
        said = run(pi, "protect", "pin", "--yes", typed=[PIN, STRONGER])
        shutil.copy(re.search(r"backup is in (\S+)", said)[1], first)
        made = passkey(pi, b"ann")
        run(pi, "backup", second, typed=[STRONGER])

    with plug_in(flash()) as pi:
        run(pi.connect(), "spare", first, "--protect", "pin", typed=[code, SPARES])
        assert "1 added" in run(pi, "spare", second, typed=[SPARES])
        verify(made, pi.sign_in(token=pi.token(PERMISSION.GET_ASSERTION, RP, SPARES)))
