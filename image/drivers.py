"""Checks that every device that the device tree enables has its driver in the kernel."""

from image.common import BuildError, run

# The devices that a key has no use for, by the most specific name that the tree gives each.
UNUSED = {
    "display": {
        "brcm,bcm2835-hdmi",
        "brcm,bcm2835-hvs",
        "brcm,bcm2835-pixelvalve0",
        "brcm,bcm2835-pixelvalve1",
        "brcm,bcm2835-pixelvalve2",
        "brcm,bcm2835-txp",
        "brcm,bcm2835-v3d",
        "brcm,bcm2835-vc4",
        "brcm,bcm2835-vec",
    },
    "camera and sound": {"brcm,bcm2836-vchiq"},
    "profiling": {"arm,cortex-a53-pmu"},
    "radios": {
        "brcm,bcm43438-bt",
        "brcm,bcm4329-fmac",
        "brcm,bcm2835-sdhci",  # the Wi-Fi chip's bus; the card is on brcm,bcm2835-sdhost
        "mmc-pwrseq-simple",  # the Wi-Fi chip's reset line
    },
}
# These nodes describe the board and its processors, and no driver binds to them.
_NO_DEVICES = ("/", "/cpus")
# Drivers that do not name their device: one reads its id, and one is bound by attach-tpm.
_BY_MODULE = {"arm,pl011": "amba-pl011.ko", "qey,spi-on-request": "spi-bcm2835.ko"}


def check(device_tree, image, builtin):
    """Raise BuildError if an enabled device that is in use has no driver in the kernel.

    ``image`` is the kernel's bytes, and ``builtin`` the text of its modules.builtin.
    """
    unused = set().union(*UNUSED.values())
    missing = [
        f"{node} ({names[0]})"
        for node, names in devices(device_tree)
        if names[0] not in unused and not any(_has_driver(name, image, builtin) for name in names)
    ]
    if missing:
        raise BuildError(f"The kernel has no driver for {', '.join(missing)}.")


def devices(device_tree, node="/"):
    """Yield the path and the compatible names of each enabled device."""

    def read(name, default):
        return run("fdtget", "--type=s", f"--default={default}", device_tree, node, name).split()

    if read("status", "okay") != ["okay"]:
        return
    if node not in _NO_DEVICES and (names := read("compatible", "")):
        # The last only asks that the children be looked at.
        yield node, [name for name in names if name != "simple-mfd"]
    if node != "/cpus":
        for child in run("fdtget", "--list", device_tree, node).split():
            yield from devices(device_tree, f"{node.rstrip('/')}/{child}")


def _has_driver(name, image, builtin):
    if name in _BY_MODULE:
        return _BY_MODULE[name] in builtin
    # A driver lists its devices as struct of_device_id: name[32], type[32], compatible[128].
    return bytes(64) + name.encode().ljust(128, b"\0") in image
