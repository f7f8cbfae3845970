"""``make bench-boot`` counts the instructions and the bytes read until a first sign-in is answered.

It boots a card on one core, with a clock that counts instructions: bare, with a screen, with the
smart card on, and with a TPM. The Pi stands still while the host or the TPM thinks, so the counts
hardly vary.
"""

import contextlib
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from image.kernel import DEVICE_TREE
from qey.host.terminal import print_table
from qey.key.screen.wiring import PINS
from qey.storage.store import Store
from tests.image import kit, qemu_build
from tests.image.card import Card
from tests.image.chip import Chip
from tests.image.display import Display
from tests.image.pi import BUTTON, TOUCH_NEEDED, switching
from tests.image.qemu import LOCKSTEP, Qemu
from tests.image.usb import SMART_CARD
from tests.image.usb_clients import Reports
from tests.support import vendor
from tests.support.rig import PIN, CoreRig, Rig, verify

MILLION = 1_000_000
MOST_INSTRUCTIONS, MOST_BYTES = 620 * MILLION, 26 * MILLION
MORE_FOR_A_SCREEN, MORE_FOR_THE_SMART_CARD = 40 * MILLION, 50 * MILLION
MOST_WITH_A_TPM = 900 * MILLION

_FIRMWARE_READS = (
    *("bootcode.bin", "config.txt", "start_cd.elf", "fixup_cd.dat", "cmdline.txt"),
    *("qey-kernel.img", DEVICE_TREE),
)
_OPTIONS = ("-S", "-icount", "shift=0,sleep=off", "-rtc", "clock=vm", "-seed", "1", *LOCKSTEP)
_SOCKETS = {"qtest": "-qtest", "qmp": "-qmp"}


class Counts(NamedTuple):
    """Holds the instructions from the kernel's start until each event."""

    on_usb: int
    get_info: int
    answer: int


class _Finger(Reports):
    """Presses and releases a button in turn, at each keepalive that asks for a touch."""

    def __init__(self, qemu, pin):
        super().__init__(qemu.usb)
        self._qtest, self._pin, self._down = qemu.sockets["qtest"], pin, True

    def read_packet(self):
        report = super().read_packet()
        if report[4:8] == TOUCH_NEEDED:
            self._down = not self._down
            # QEMU would answer only once the Pi runs again, so this does not wait for that.
            self._qtest.sendall(f"{switching(self._pin, down=self._down)}\n".encode())
        return report


def measure(directory, card, ask, *, button=BUTTON, tpm=False, options=()):
    """Boot the card, and count until the key has answered getInfo and then ``ask(key, host)``."""
    modules = kit.TPM * tpm
    kit.build(directory / "kit", modules)
    arguments = f'no_shell=1 modules="{" ".join(modules)}"' if modules else "rdinit=/init"
    console = directory / "console"  # a socket that nobody reads would fill, and stop the boot
    options = (*_OPTIONS, *options, "-serial", "null", "-serial", f"file:{console}")
    qemu = Qemu(card, directory / "kit", directory, arguments, _SOCKETS, options)
    try:
        for pin in (BUTTON, *PINS.values()):
            qemu.qtest(switching(pin, down=False))  # QEMU has no pull-up
        monitor = qemu.sockets["qmp"].makefile("rw")
        _ask(monitor, "qmp_capabilities")
        _ask(monitor, "cont")
        qemu.usb.enumerate()
        on_usb, key = qemu.usb.instructions(), Rig()
        key.attach(_Finger(qemu, button).device())
        get_info = qemu.usb.instructions()
        ask(key, qemu.usb)
        answer = qemu.usb.instructions()
        assert not tpm or vendor.status(key).tpm, "The key has not found its TPM."
    except BaseException:
        qemu.kill()
        print(console.read_text(errors="replace"), file=sys.stderr)
        raise
    qemu.kill()
    return Counts(on_usb, get_info, answer)


def _ask(monitor, command):
    print(json.dumps({"execute": command}), file=monitor, flush=True)
    return next(each["return"] for each in map(json.loads, monitor) if "return" in each)


def sign_in(directory, card, *, smart_card=False, **hardware):
    """Count until a key that is in use has signed in as a second factor, with ES256 and a touch."""
    with contextlib.closing(CoreRig(directory / "store")) as earlier:
        earlier.pin.set_pin(PIN)
        made = earlier.register()
        earlier.store.policy.set_smart_card(smart_card)
    card.put_store(directory / "store")
    card.debugfs("rmdir unused")

    def ask(key, host):
        assert (SMART_CARD in host.interfaces) == smart_card
        verify(made, key.sign_in(made))

    return measure(directory, card, ask, **hardware)


def without_add_ons(directory, card):
    """Return a bare key's counts, and the bytes that the firmware and Linux read from its card."""
    trace = directory / "card.log"
    counts = sign_in(directory, card, options=("-trace", "sdcard_read_block", "-D", trace))
    sectors = trace.read_text().count("sdcard_read_block")
    assert sectors, "QEMU has not traced the card."
    firmware = sum((directory / name).stat().st_size for name in _FIRMWARE_READS)
    return counts, firmware + 512 * sectors


def with_screen(directory, card):
    with contextlib.closing(Display(directory)) as display:
        counts = sign_in(directory, card, button=PINS["a"], options=display.options)
        assert any(display.picture() or b""), "The key has signed in with nothing on its screen."
    return counts


def with_smart_card(directory, card):
    return sign_in(directory, card, smart_card=True)


def with_tpm(directory, card):
    """Count until the TPM has started, since a sign-in there would first wait for the PIN."""

    def ask(key, _):
        key.ctap.get_info()  # only the first goes before the TPM's start

    Store.prepared(directory / "store", "tpm").close()
    card.put_store(directory / "store")
    card.debugfs("rmdir unused")
    with Chip(directory / "chip") as chip:
        return measure(directory, card, ask, tpm=True, options=chip.options)


def boot(key):
    with tempfile.TemporaryDirectory() as scratch:
        return key(Path(scratch), Card(Path(scratch, "card.img")))


def main():
    kit.busybox(), qemu_build.program()  # once, before the boots run side by side
    with ThreadPoolExecutor(2) as pool:
        keys = (without_add_ons, with_screen, with_smart_card, with_tpm)
        (bare, bytes_read), screen, card, tpm = pool.map(boot, keys)
    rows = [
        ("Bare", bare, MOST_INSTRUCTIONS),
        ("With a screen", screen, MOST_INSTRUCTIONS + MORE_FOR_A_SCREEN),
        ("With the smart card", card, MOST_INSTRUCTIONS + MORE_FOR_THE_SMART_CARD),
        ("With a TPM, until ready", tpm, MOST_WITH_A_TPM),
    ]
    print_table(
        [
            ("Instructions until", "USB", "getInfo", "The sign-in", "At most"),
            *((name, *counts, limit) for name, counts, limit in rows),
        ]
    )
    print(f"A bare key reads {bytes_read:,} bytes, of at most {MOST_BYTES:,}.")
    print(f"A key with a TPM must answer getInfo within {MOST_INSTRUCTIONS:,} instructions.")
    is_late = tpm.get_info > MOST_INSTRUCTIONS or any(it.answer > most for _, it, most in rows)
    if is_late or bytes_read > MOST_BYTES:
        sys.exit("A boot is over its limit.")


if __name__ == "__main__":
    main()
