"""Builds the read-only system: systemd, Python and Qey, as one file."""

import shlex
import shutil

from image import bytecode, checksums
from image.common import EPOCH, HERE, PROJECT, QEY_ID, run
from qey.hid import configfs

PACKAGES = ("systemd", "python3.13", "dash", "coreutils", "mount")
WHEELS = ("cbor2", "cffi", "cryptography")
# tpm2-pytss has no wheel, so it is Debian's. Its cffi and cryptography are the wheels.
_TPM_PYTHON = ("python3-tpm2-pytss", "python3-asn1crypto", "python3-packaging", "python3-yaml")
_TPM_LIBRARIES = ("libtss2-fapi1t64", "libtss2-policy0t64", "libtss2-rc0t64", "libyaml-0-2")
_FONTS = "console-setup-linux"
LIBRARY = "usr/lib/python3/dist-packages"

# What runs on the key: whole packages of qey/, and its loose modules.
QEY = ("ccid", "crypto", "ctap", "device", "hid", "key", "shared", "smartcard", "storage")
QEY += ("__init__.py", "config.py", "errors.py", "process.py")

# Dependencies that serve only to install packages, or to use a network or a clock.
_NOT_NEEDED = {"debconf", "debianutils", "dpkg", "media-types", "netbase", "tar", "tzdata"}
_PROGRAMS = {"cat", "chown", "dash", "ln", "mkdir", "mkfifo", "mount", "rm", "sh", "sync"}
# Of each of these directories, only the entries named are kept.
_KEPT = {
    ".": {"usr"},
    "usr": {"bin", "lib", "share"},
    "usr/bin": {*_PROGRAMS, "python3.13"},
    "usr/lib": {"aarch64-linux-gnu", "ld-linux-aarch64.so.1", "python3", "python3.13", "systemd"},
    "usr/lib/systemd": {"systemd", "systemd-executor"},
    "usr/share": {"consolefonts", "doc"},
    "usr/share/consolefonts": {"Uni2-Terminus12x6.psf.gz"},
}
_DROPPED = (
    "usr/lib/aarch64-linux-gnu/cryptsetup",
    "usr/lib/aarch64-linux-gnu/gconv",
    "usr/lib/python3.13/_pyrepl",
    # hashlib then uses Python's own SHA-2, and does not start a second OpenSSL.
    "usr/lib/python3.13/lib-dynload/_hashlib.cpython-313-aarch64-linux-gnu.so",
    "usr/lib/python3.13/pydoc_data",
    "usr/lib/python3.13/sitecustomize.py",
    "usr/lib/python3.13/test",
)
_UUID = "51657953-7973-4465-ad00-000000000001"
_MOUNT_POINTS = ("boot", "dev", "proc", "run", "sys", "tmp", "var/lib/qey", "var/tmp")


def package_names(archive):
    for_tpm = archive.with_dependencies(*_TPM_LIBRARIES) - archive.with_dependencies("tpm-udev")
    return (archive.with_dependencies(*PACKAGES) | for_tpm | {*_TPM_PYTHON, _FONTS}) - _NOT_NEEDED


def build(packages, wheels, scratch):
    """Assemble the system file, and return its bytes with their checksums."""
    root = scratch / "root"
    for package in packages:
        package.unpack(root)
    _prune(root)
    for wheel in wheels:
        wheel.unpack(root / LIBRARY)
    _add_qey(root)
    bytecode.compile_all(root)
    _settle_modes(root)
    file = scratch / "system.erofs"
    options = ["-zlz4hc,12", "-C8192", "-x-1", "--all-root", f"-T{EPOCH}"]
    run("mkfs.erofs", *options, f"-U{_UUID}", file, root)
    return checksums.append(file.read_bytes())


def _prune(root):
    unwanted = [root / path for path in _DROPPED]
    unwanted += [path for path in root.glob("usr/share/doc/*/*") if path.name != "copyright"]
    for directory, kept in _KEPT.items():
        unwanted += [path for path in (root / directory).iterdir() if path.name not in kept]
    for path in unwanted:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _add_qey(root):
    for directory in _MOUNT_POINTS:
        (root / directory).mkdir(parents=True)
    (root / "var/run").symlink_to("../run")
    for name in ("bin", "lib"):
        (root / name).symlink_to(f"usr/{name}")
    shutil.copytree(HERE / "root", root, dirs_exist_ok=True)
    shutil.copy(PROJECT / "systemd/qey.service", root / "etc/systemd/system")
    shutil.copy(PROJECT / "gadget/smart-card", root / "usr/lib/qey")
    _describe_gadget(root)
    (root / "etc/machine-id").write_text(f"{_UUID.replace('-', '')}\n")  # which nothing shows
    (root / "etc/passwd").write_text(
        f"root:*:0:0::/:/bin/false\nqey:*:{QEY_ID}:{QEY_ID}::/:/bin/false\n"
    )
    (root / "etc/group").write_text(f"root:*:0:\nqey:*:{QEY_ID}:\ngpio:*:{QEY_ID + 1}:\n")
    package = root / LIBRARY / "qey"
    package.mkdir()
    for part in (PROJECT / "qey" / name for name in QEY):
        if part.is_dir():
            shutil.copytree(part, package / part.name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(part, package)


def _describe_gadget(root):
    """Write the shell script that sets up the USB gadget.

    To start Python a second time would slow the boot.
    """
    directories = (f"{configfs.GADGET}/{each}" for each in configfs.DIRECTORIES)
    lines = [shlex.join(["mkdir", configfs.GADGET, *directories]), f"cd {configfs.GADGET}"]
    for name, value in configfs.ATTRIBUTES.items():
        if isinstance(value, bytes):  # configfs takes one write, which the shell does not promise
            file = f"usr/lib/qey/{name.replace('/', '-')}"
            (root / file).write_bytes(value)
            lines.append(f"cat /{file} >{name}")
        else:
            lines.append(f"echo {shlex.quote(str(value))} >{name}")
    lines += [f"ln -s {each} {configfs.CONFIGURATION}" for each in configfs.FUNCTIONS]
    lines.append(f"qey_id={QEY_ID}")
    (root / "usr/lib/qey/gadget").write_text("".join(f"{line}\n" for line in lines))


def _settle_modes(root):
    """Set the mode of every file and directory to 755 or 644.

    Neither the builder's umask nor a set-user-id bit gets into the image.
    """
    for path in (root, *root.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)
