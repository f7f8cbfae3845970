"""``make test-image``: boot the built image, on two emulated Pis side by side."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.image import kit

BOOTS = Path(__file__).with_name("boots")
HALVES = (("first_boot", "upgrade", "tpm"), ("faults", "screen", "life", "smart_card"))
RELEASE = (("cuts",), ("recovery",))  # which the USB tests do too, on an installed key


def main(arguments):
    with tempfile.NamedTemporaryFile(prefix="qey-kit-") as initramfs:
        kit.build(Path(initramfs.name), client=True)

        def pytest(arguments, **output):
            command = [sys.executable, "-m", "pytest", f"-otestpaths={BOOTS}", *arguments]
            return subprocess.run(command, env=os.environ | {"QEY_KIT": initramfs.name}, **output)

        def half(names):
            files = [BOOTS / f"test_{name}.py" for name in names]
            done = pytest(
                ["-v", "--durations=0", "--durations-min=1", *files],
                stdout=subprocess.PIPE,
                text=True,
            )
            print(done.stdout, flush=True)
            return done.returncode

        if arguments and arguments != ["--release"]:
            return pytest(arguments).returncode
        with ThreadPoolExecutor() as pool:
            return any(list(pool.map(half, RELEASE if arguments else HALVES)))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
