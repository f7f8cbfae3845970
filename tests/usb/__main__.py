"""``python -m tests.usb [--long | --extra | --release | pytest arguments]``, in a VM."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.usb import vm
from tools.conformance import source

TOOLS = ("qemu-system-x86_64", "mmdebstrap", "mke2fs", "cpio", "xz", "unshare", "swtpm")
LIBOQS = vm.CACHE.parent / "qey/liboqs/lib/liboqs.so"  # as .ci/run builds it
NO_TESTS_COLLECTED = 5
# A client waits for a silent key for ever, so a test that hangs ends the run, with its stack.
INI = ("testpaths=tests/usb", "faulthandler_timeout=1200", "faulthandler_exit_on_timeout=true")
# A whole run takes two machines at a time, each with these test files.
LONG = (
    {"bad_card", "linux_tools", "power_cuts", "protection", "ssh_age"},
    {"chromium_pin", "recovery"},
)
EXTRA = ({"tpm"}, {"agent_at_login", "chromium_screen"})
RELEASE = ({"suites"}, {"site"})  # which the desktop runs too, without USB
FIRST = {"button", "installer", "lifetime", "smart_card"}
ALL = {path.stem.removeprefix("test_") for path in Path(__file__).parent.glob("test_*.py")}
USUAL = (FIRST, ALL.difference(FIRST, *LONG, *EXTRA, *RELEASE))
SETS = {(): USUAL, ("--long",): LONG, ("--extra",): EXTRA, ("--release",): RELEASE}
WITH_A_TPM = ("test_tpm.py", "test_chromium_screen.py")
TIMES = ("--durations=5",)
SCRIPT = """
stty -onlcr
QEY_BOOT={boot} XDG_CACHE_HOME={cache} {pytest} </dev/null 2>&1 | cat
echo "$PIPESTATUS" >/results/status
"""


def main(arguments):
    if sys.platform != "linux" or os.geteuid() != 0:
        sys.exit("The USB tests build a virtual machine, which needs Linux and root.")
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        sys.exit(f"The USB tests need {', '.join(missing)}; .ci/usb installs what they need.")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the machine is cleaned up

    image = vm.cached_image()
    source.download()  # the machine has no network
    start = time.monotonic()
    if tuple(arguments) not in SETS:
        failed = [run_machine(image, arguments)]
    else:
        halves = [
            [f"tests/usb/test_{name}.py" for name in sorted(names & ALL)]
            for names in SETS[tuple(arguments)]
        ]
        with ThreadPoolExecutor(2) as pool:
            failed = list(pool.map(lambda half: run_machine(image, [*TIMES, *half], True), halves))

    print(f"The USB tests took {time.monotonic() - start:.0f} s.")
    if kept := ", ".join(map(str, filter(None, failed))):
        sys.exit(f"They failed; the machine's console and journal are in {kept}.")


def run_machine(image, arguments, one_of_two=False):
    """Return the directory with the machine's logs if a test has failed."""
    results = Path(tempfile.mkdtemp(prefix="qey-usb-"))
    with tempfile.TemporaryDirectory(dir=vm.CACHE, prefix="run-") as scratch:
        with_tpm = any(name in each for each in arguments for name in WITH_A_TPM)
        machine = vm.Machine(image, Path(scratch), results, one_of_two, with_tpm)
        print("Installing Qey in a virtual machine...", flush=True)
        machine.install()
        if LIBOQS.exists():
            shutil.copy(LIBOQS, results)
        if arguments == ["--shell"]:
            machine.boot("bash", interactive=True)
        elif not run_tests(machine, results, arguments):
            return results
    shutil.rmtree(results)
    return None


def run_tests(machine, results, arguments):
    """Boot for as long as the selected tests ask for another boot, and none has failed."""
    pytest = ["/opt/tests/bin/python", "-m", "pytest", *(f"-o{line}" for line in INI), *arguments]
    status_file, last_boot_file = results / "status", results / "last-boot"
    cache = shlex.quote(str(vm.CACHE.parent))
    boot, last_boot = 1, 1
    while boot <= last_boot:
        print(f"Boot {boot}...", flush=True)
        status_file.unlink(missing_ok=True)
        machine.boot(SCRIPT.format(boot=boot, cache=cache, pytest=shlex.join(pytest)))
        if not status_file.exists():
            print("The machine stopped before its tests had ended.")
            return False
        if last_boot_file.exists():
            last_boot = int(last_boot_file.read_text())
        status = int(status_file.read_text())
        if status != 0 and not (status == NO_TESTS_COLLECTED and boot < last_boot):
            return False
        boot += 1
    return True


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except subprocess.SubprocessError as error:
        sys.exit(f"The virtual machine failed: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
