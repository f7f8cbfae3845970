"""``make test-image``: boot the built image, on two emulated Pis side by side.

One is on a high-speed port, and the other on a full-speed one. QEY_SPEED chooses for single tests.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.image import kit, qemu_build
from tests.image.usb import FULL, HIGH

BOOTS = Path(__file__).with_name("boots")
HALVES = (("first_boot", "upgrade", "tpm", "bus"), ("faults", "screen", "life", "smart_card"))
# The same at the other speed, and two that the USB tests do too, on an installed key.
RELEASE = ((*HALVES[0], "cuts"), (*HALVES[1], "recovery"))


def main(arguments):
    qemu_build.program()
    with tempfile.NamedTemporaryFile(prefix="qey-kit-") as initramfs:
        kit.build(Path(initramfs.name))

        def pytest(arguments, variables=(), **output):
            command = [sys.executable, "-m", "pytest", f"-otestpaths={BOOTS}", *arguments]
            variables = os.environ | {"QEY_KIT": initramfs.name} | dict(variables)
            return subprocess.run(command, env=variables, **output)

        def half(names, speed):
            files = [BOOTS / f"test_{name}.py" for name in names]
            done = pytest(
                ["-v", "--durations=0", "--durations-min=1", *files],
                {"QEY_SPEED": speed},
                stdout=subprocess.PIPE,
                text=True,
            )
            print(f"At {speed} speed:\n{done.stdout}", flush=True)
            return done.returncode

        if arguments and arguments != ["--release"]:
            return pytest(arguments).returncode
        with ThreadPoolExecutor() as pool:
            if arguments:
                return any(list(pool.map(half, RELEASE, (FULL, HIGH))))
            return any(list(pool.map(half, HALVES, (HIGH, FULL))))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
