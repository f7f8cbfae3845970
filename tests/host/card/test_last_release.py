"""A card and a store that an earlier release itself has made are upgraded, and then used."""

import functools
import shutil
import tempfile
from pathlib import Path

import pytest

from qey import __version__
from qey.host.card import drive
from qey.host.client.emulator import Emulator
from qey.shared.card import read_settings
from tests.host.card.test_upgrade import software
from tests.host.support import qey
from tests.support.computer import LETTER, Computer, output, require_programs
from tests.support.rig import PIN, EmulatedRig, verify
from tests.support.swtpm import Swtpm
from tests.support.upgrades import RELEASES, old_program, qey_of, tree_of, zipped

SALT = bytes(32)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("protect", ["file", "pin", "tpm"])
def test_all_that_they_held_works_and_so_does_their_backup(tmp_path, protect, release):
    require_programs()
    old_qey = functools.partial(qey_of, release)
    card, backup = tmp_path / "QEY", tmp_path / "old.backup"
    shutil.copytree(tree_of(release) / "image/boot", card)
    (card / drive.MANIFEST).write_text(f"Qey {release}\n")
    code = old_qey("card", "setup", card, typed=[protect, "new"]).strip()

    with tempfile.TemporaryDirectory() as home, Computer(Path(home)) as computer:

        @functools.cache
        def chip_of(state):
            return computer.enter_context(Swtpm(tmp_path / f"{state}-chip"))

        def plug_in(state, program=("-m", "qey")):
            settings, key = read_settings(card), Emulator(tmp_path / state)
            key.flags = ["--protect", settings.protect, "--recovery", str(settings.recovery)]
            if protect == "tpm":
                key.flags += ["--tpm", chip_of(state).tcti]
            key.program = list(program)
            computer.env["QEY_UDP"] = str(computer.enter_context(key).port)
            return EmulatedRig(key)

        def use(key):
            for each in made:
                verify(each, key.sign_in(each, uv=True))
            assert key.hmac_secret(made[0], SALT, uv=True) == disk_key
            assert "work" in qey(key.emulator, "passkeys", "list", typed=[PIN]).output()
            computer.write("pin", PIN)
            agent = computer.start_agent()
            assert output(computer.log_in("work")) == "welcome\n"
            agent.terminate(), agent.wait()
            assert (
                output(computer.decrypt("files", pin=PIN if protect == "pin" else None)) == LETTER
            )

        old = plug_in("store", old_program(release))
        old.pin.set_pin(PIN)
        made = [old.register(uv=True), old.passkey(alg=-48), old.passkey(alg=-8)]
        disk_key, port = old.hmac_secret(made[0], SALT, uv=True), old.emulator.port
        computer.write("work.pub", old_qey("ssh", "new", "work", "--udp", port, typed=[PIN]))
        computer.write("files.txt", old_qey("age", "new", "files", "--udp", port, typed=[PIN]))
        computer.encrypt("files")
        old_qey("backup", backup, "--udp", port, typed=[PIN])
        old.emulator.unplug()

        file = zipped(tmp_path / "qey-upgrade.zip", software(__version__))
        qey(None, "card", "upgrade", str(card), str(file), "--yes").output()
        use(upgraded := plug_in("store"))
        qey(upgraded.emulator, "backup", typed=[PIN]).output()

        for number, files in enumerate([[], [str(backup)]]):
            restored = plug_in(f"restored-{number}")
            qey(restored.emulator, "restore", *files, typed=[code, PIN]).output()
            use(restored)
