"""``python -m image [DIRECTORY]``: build the card's image and its upgrade."""

import argparse
import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

from image import card, debian, drivers, kernel, signing, system, wheels
from image.common import CACHE, HERE, PROJECT, BuildError, require_packages
from qey import __version__
from qey.host.card import drive
from qey.shared.card import SETTINGS

# The last two are the full firmware, which can say why it stops: see docs/troubleshooting.md.
FIRMWARE = ("bootcode.bin", "fixup_cd.dat", "start_cd.elf", "fixup.dat", "start.elf")


def main():
    parser = argparse.ArgumentParser(prog="python -m image", description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, default=PROJECT / "build/image")
    parser.add_argument("--key", type=Path, metavar="FILE", help="an SSH key, to sign the upgrade")
    args = parser.parse_args()
    out = args.directory.resolve()
    require_packages(HERE / "needs.txt")
    out.mkdir(parents=True, exist_ok=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        files = software(Path(scratch))
        owners = {name: for_notepad(HERE / "boot" / name) for name in (drive.MARK, SETTINGS)}
        card.write_image(Path(scratch, "qey.img"), files | owners, Path(scratch))
        card.write_upgrade(Path(scratch, "qey-upgrade.zip"), files)
        if args.key:
            signer = signing.sign_upgrade(Path(scratch, "qey-upgrade.zip"), args.key)
            signing.name_signer(Path(scratch, "qey.img"), signer)
        Path(scratch, drive.MANIFEST).write_bytes(files[drive.MANIFEST])
        for name in ("qey.img", "qey-upgrade.zip", drive.MANIFEST):
            with Path(scratch, name).replace(out / name).open("rb") as file:
                print(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {out / name}")


def software(scratch):
    """Build the files of an upgrade, and return them by name."""
    print("Fetching Debian's packages and the wheels...", flush=True)
    archive = debian.Archive("arm64")
    packages = archive.fetch(*system.package_names(archive))
    source, firmware = archive.fetch("linux-source-6.12", "raspi-firmware")
    libraries = wheels.fetch(*system.WHEELS)

    built = kernel.build(source)
    files = {name: (HERE / "boot" / name).read_bytes() for name in ("cmdline.txt", "config.txt")}
    files["qey-kernel.img"] = (built / "Image").read_bytes()
    files[kernel.DEVICE_TREE] = (built / kernel.DEVICE_TREE).read_bytes()
    builtin = (built / "modules.builtin").read_text()
    drivers.check(built / kernel.DEVICE_TREE, files["qey-kernel.img"], builtin)

    print("Assembling the system...", flush=True)
    files["qey-system.img"] = system.build(packages, libraries, scratch)
    firmware.unpack(scratch / "firmware")
    usr = scratch / "firmware/usr"
    files |= {name: (usr / "lib/raspi-firmware" / name).read_bytes() for name in FIRMWARE}
    files["firmware-licence.txt"] = (usr / "share/doc/raspi-firmware/copyright").read_bytes()
    files[drive.MANIFEST] = manifest([source, firmware, *packages], libraries, built)
    files[drive.CHECKSUMS] = drive.checksums(files)
    return files


def manifest(packages, libraries, built):
    lines = [f"Qey {__version__}", f"{built.name}, by {kernel.compiler_version()}"]
    for kind, parts in (("deb", sorted(packages)), ("wheel", libraries)):
        lines += [f"{kind} {part.name} {part.version} sha256:{part.sha256}" for part in parts]
    return "".join(f"{line}\n" for line in lines).encode()


def for_notepad(path):
    return path.read_bytes().replace(b"\n", b"\r\n")


if __name__ == "__main__":
    try:
        main()
    except BuildError as error:
        sys.exit(str(error))
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.stdout[-2000:]}{error.stderr}{error.cmd[0]} failed.")
    except KeyboardInterrupt:
        sys.exit(130)
