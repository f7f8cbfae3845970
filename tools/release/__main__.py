"""``python -m tools.release``: write build/release, from the image in build/image."""

import argparse
import hashlib
import lzma
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from image import signing
from image.common import PROJECT, BuildError, run
from qey import __version__
from qey.host.card.drive import MANIFEST, SIGNER
from tools.release import windows

IMAGE = PROJECT / "build/image"
RELEASE = PROJECT / "build/release"
WITHOUT_IMAGE = PROJECT / "build/windows"
CHECKSUMS = "SHA256SUMS.txt"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.release", description=__doc__)
    parser.add_argument("--no-image", action="store_true", help="the rest, into build/windows")
    parser.add_argument("--tag", help="refuse unless this is the version's tag")
    parser.add_argument(
        "--key",
        type=Path,
        default=os.environ.get("QEY_RELEASE_KEY"),
        metavar="FILE",
        help="the SSH key that signs, or its .pub file if an agent has it ($QEY_RELEASE_KEY)",
    )
    args = parser.parse_args()
    if not (args.key or args.no_image):
        raise BuildError('A release is signed; name the SSH key: make release ARGS="--key FILE"')
    if args.tag not in (None, f"v{__version__}"):
        raise BuildError(f"The tag is {args.tag}, but the version is {__version__}.")

    out = WITHOUT_IMAGE if args.no_image else RELEASE
    out.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as name:
        scratch, draft = Path(name), Path(name, "release")
        draft.mkdir()
        if not args.no_image:
            add_image(draft, args.key, scratch)
        windows.build(draft / windows.ZIP, add_wheel(draft, scratch), scratch)
        (draft / CHECKSUMS).write_text(sums := checksums(draft))
        if not args.no_image:
            (draft / f"{CHECKSUMS}.sig").write_bytes(
                signing.signed(sums.encode(), args.key, "file")
            )
        shutil.rmtree(out, ignore_errors=True)
        draft.rename(out)
    print(f"{sums}These are in {out}.")


def add_image(release: Path, key: Path, scratch: Path) -> None:
    if not (IMAGE / MANIFEST).read_text().startswith(f"Qey {__version__}\n"):
        raise BuildError(f"{IMAGE} holds another version than {__version__}; run: make release")
    for name in "qey-upgrade.zip", MANIFEST:
        shutil.copyfile(IMAGE / name, release / name)
    signer = signing.sign_upgrade(release / "qey-upgrade.zip", key)
    (release / SIGNER).write_bytes(signer.line())
    run("cp", "--sparse=always", IMAGE / "qey.img", scratch)
    signing.name_signer(scratch / "qey.img", signer)
    print(f"The signer is {signer.fingerprint}\nCompressing the image...", flush=True)
    with (
        (scratch / "qey.img").open("rb") as image,
        lzma.open(release / "qey.img.xz", "wb", preset=1) as compressed,
    ):
        shutil.copyfileobj(image, compressed)


def add_wheel(release: Path, scratch: Path) -> Path:
    """Build the wheel, and move it into the release.

    It is built by way of a source archive, so that nothing left from an earlier build gets in.
    """
    print("Building the wheel...", flush=True)
    run(sys.executable, "-m", "build", "--outdir", scratch, PROJECT, cwd=scratch)
    [wheel] = scratch.glob("*.whl")
    return wheel.rename(release / wheel.name)


def checksums(release: Path) -> str:
    return "".join(
        f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n"
        for file in sorted(release.iterdir())
    )


if __name__ == "__main__":
    try:
        main()
    except (BuildError, OSError) as error:
        sys.exit(str(error))
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.stdout[-2000:]}{error.stderr}{error.cmd[0]} failed.")
    except KeyboardInterrupt:
        sys.exit(130)
