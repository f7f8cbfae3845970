"""``make bench-boot``: the instructions and the bytes read from power-on to USB, and to ready.

It boots a newly flashed card on one core, with a clock that counts instructions: bare, with a
screen, with a TPM, and with the smart card on. The limits are for USB. Being ready takes the
self-test and the TPM too.
"""

import contextlib
import json
import re
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from image.kernel import DEVICE_TREE
from qey.host.terminal import print_table
from qey.storage.store import Store
from tests.image import kit, qemu_build
from tests.image.card import Card
from tests.image.chip import Chip
from tests.image.display import Display
from tests.image.qemu import LOCKSTEP, PATIENCE, Qemu

MOST_INSTRUCTIONS, MOST_BYTES = 620_000_000, 26_000_000
_FIRMWARE_READS = (
    *("bootcode.bin", "config.txt", "start_cd.elf", "fixup_cd.dat", "cmdline.txt"),
    *("qey-kernel.img", DEVICE_TREE),
)
_OPTIONS = ("-S", "-no-shutdown", "-icount", "shift=0,sleep=off", "-rtc", "clock=vm")
_SOCKETS = {"qtest": "-qtest", "qmp": "-qmp", "unused": "-serial", "console": "-serial"}


def measure(directory, card, until, modules=(), options=(), arguments=""):
    """The instructions, the bytes that the firmware reads, and those that Linux reads."""
    kit.build(directory / "kit", modules)
    arguments += f' bench={until} modules="{" ".join(modules)}"'
    options = (*_OPTIONS, *LOCKSTEP, "-seed", "1", *options)
    qemu = Qemu(card, directory / "kit", directory, arguments, _SOCKETS, options)
    try:
        for name in _SOCKETS:
            qemu.sockets[name].settimeout(PATIENCE)
        threading.Thread(target=_be_the_host, args=[qemu.usb]).start()
        monitor = qemu.sockets["qmp"].makefile("rw")
        _ask(monitor, "qmp_capabilities")
        _ask(monitor, "cont")
        sectors = _sectors_read(qemu.sockets["console"])
        _wait(monitor, lambda message: message.get("event") == "STOP")
        instructions = _ask(monitor, "query-replay")["icount"]
    finally:
        qemu.kill()
    firmware = sum((directory / name).stat().st_size for name in _FIRMWARE_READS)
    return instructions, firmware, sectors * 512


def _be_the_host(usb):
    """Enumerate the key, and then let it run until it is switched off."""
    with contextlib.suppress(ConnectionError):
        usb.enumerate()
        usb.receive(0)


def _sectors_read(console):
    for line in console.makefile(errors="replace"):
        if counts := re.search(r"card: +\d+ +\d+ +(\d+)", line):
            return int(counts[1])
        print(line, end="", file=sys.stderr)
        if re.search("Kernel panic|Failed to start|Out of order", line):
            break
    sys.exit("The key did not become ready.")


def _ask(monitor, command):
    print(json.dumps({"execute": command}), file=monitor, flush=True)
    return _wait(monitor, lambda message: "return" in message)["return"]


def _wait(monitor, wanted):
    return next(filter(wanted, map(json.loads, monitor)))


def with_screen(directory, card, until):
    """The first frame follows the ready line, so the count goes on for a moment."""
    with contextlib.closing(Display(directory)) as display:
        counts = measure(directory, card, until, options=display.options, arguments="linger=0.1")
        if until == "ready" and not any(display.picture() or b""):
            sys.exit("The key was ready with nothing on its screen.")
    return counts


def with_tpm(directory, card, until):
    with card.drive() as drive:
        (drive / "qey.toml").write_text('protect = "tpm"\n')
    with Chip(directory / "chip") as chip:
        return measure(directory, card, until, kit.TPM, chip.options)


def with_smart_card(directory, card, until):
    with Store.open(directory / "store") as store:
        store.policy.set_smart_card(True)
    card.put_store(directory / "store")
    return measure(directory, card, until)


# Each with the instructions that it may add to a bare key's.
KEYS = {
    "Bare": (measure, 0),
    "With a screen": (with_screen, 40_000_000),
    "With a TPM": (with_tpm, 60_000_000),
    "With the smart card": (with_smart_card, 50_000_000),
}


def boot(key, until):
    with tempfile.TemporaryDirectory() as scratch:
        instructions, firmware, linux = key(Path(scratch), Card(Path(scratch, "card.img")), until)
    return instructions, firmware + linux, firmware


def main():
    kit.busybox(), qemu_build.program()  # once, before the boots run side by side
    with ThreadPoolExecutor(2) as pool:
        boots = [
            [pool.submit(boot, key, until) for key, _ in KEYS.values()]
            for until in ("usb", "ready")
        ]
    usb, ready = ([each.result() for each in runs] for runs in boots)
    bare, bytes_read, firmware = usb[0]
    limits = [bare + more if more else MOST_INSTRUCTIONS for _, more in KEYS.values()]
    rows = list(zip(KEYS, usb, limits, ready, strict=True))
    print_table(
        [
            ("", "Instructions to USB", "At most", "Bytes read", "Instructions to ready"),
            *((name, first[0], limit, first[1], last[0]) for name, first, limit, last in rows),
        ]
    )
    print(f"A bare key may read {MOST_BYTES:,} bytes. The firmware reads {firmware:,} of them.")
    if bytes_read > MOST_BYTES or any(first[0] > limit for _, first, limit, _ in rows):
        sys.exit("A boot is over its limit.")


if __name__ == "__main__":
    main()
