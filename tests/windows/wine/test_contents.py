"""What the zip and the rest of a release hold."""

import lzma
import re
import subprocess
from pathlib import Path

from image import card
from qey import __version__
from qey.cli import COMMANDS
from tests.support import needs
from tests.support.commands import snapshot
from tools.release.__main__ import CHECKSUMS, RELEASE

# Windows 10 has these. Wine has more, such as Visual C++'s runtime, and would hide their absence.
OF_WINDOWS = re.compile(
    r"(api-ms-win-.*|advapi32|bcrypt|bcryptprimitives|crypt32|gdi32|iphlpapi|kernel32|ntdll"
    r"|ole32|oleaut32|propsys|psapi|rpcrt4|shlwapi|user32|userenv|version|ws2_32)\.dll"
)


def test_every_library_that_is_linked_is_in_the_zip_or_in_windows(folder):
    binaries = [file for file in folder.rglob("*") if file.suffix in (".dll", ".exe", ".pyd")]
    headers = subprocess.check_output(["objdump", "--private-headers", *binaries], text=True)
    linked = {name.lower() for name in re.findall(r"DLL Name: (\S+)", headers)}
    of_wheels = folder.glob("python/packages/*.libs/*")
    present = {file.name.lower() for file in (*(folder / "python").iterdir(), *of_wheels)}
    assert "vcruntime140.dll" in linked
    assert [name for name in linked - present if not OF_WINDOWS.fullmatch(name)] == []


def test_all_that_is_bundled_has_its_licence(folder):
    listed = (folder / "licences/contents.txt").read_text().splitlines()[1:]
    names = {line.split()[0] for line in listed}
    wheels = {path.name.split("-")[0] for path in folder.glob("python/packages/*.dist-info")}
    assert names >= (wheels - {"qey"}) | {"python", "openssl", "vc14_runtime", "distlib"}
    for name in names - {"libsqlite"}:
        assert any(re.match("LICEN|COPY", f.name) for f in (folder / "licences" / name).iterdir())


def test_every_command_finds_its_modules(computer):
    assert computer.qey("--version").output() == f"qey {__version__}\n"
    modules = [target.partition(":")[0] for target, *_ in COMMANDS.values()]
    computer.run("python/python.exe", "-c", f"import {', '.join(modules)}").output()


def test_the_released_card_is_set_up_and_mended_by_the_released_upgrade(computer):
    if not RELEASE.exists():
        needs.unmet("make release has not been run")
    subprocess.run(["sha256sum", "--check", "--quiet", CHECKSUMS], cwd=RELEASE, check=True)
    (signers := computer.home / "signers").write_text(
        f"b {(RELEASE / 'qey-signer.pub').read_text()}"
    )
    verify = ["ssh-keygen", "-Y", "verify", "-f", signers, "-I", "b", "-n", "file", "-s"]
    sums = RELEASE / CHECKSUMS
    subprocess.run([*verify, f"{sums}.sig"], input=sums.read_bytes(), check=True)
    image, drive = computer.home / "qey.img", computer.home / "card"
    image.write_bytes(lzma.decompress((RELEASE / "qey.img.xz").read_bytes()))
    drive.mkdir()
    subprocess.run(["mcopy", "-s", "-i", f"{image}@@{card.BOOT_START}", "::*", drive], check=True)
    image.unlink()

    computer.qey("card", "setup", "card", typed=["pin", "new"]).output()
    before = snapshot(drive)
    Path(drive, "qey-system.img").write_bytes(b"damaged")
    done = computer.qey("card", "upgrade", "card", f"Z:{RELEASE / 'qey-upgrade.zip'}")
    assert f"now holds Qey {__version__}" in done.output()
    assert snapshot(drive) == before
