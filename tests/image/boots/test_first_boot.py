"""A card that was only flashed."""

import re
import threading

import pytest

from image import drivers
from image.common import QEY_ID
from image.kernel import DEVICE_TREE
from tests.image import kit
from tests.image.pi import LED, OWN_LED
from tests.image.usb import SERIAL_NUMBER
from tests.support.rig import ERR, fails, verify

ES256, ML_DSA_44, ML_DSA_87 = -7, -48, -50
ROOT = "/proc/1/root"


@pytest.fixture(scope="module")
def card(flash):
    return flash()


@pytest.fixture(scope="module")
def pi(card, plug_in):
    with plug_in(card, one_core=False) as pi:
        yield pi.connect()


@pytest.fixture(scope="module")
def process(pi):
    return "/proc/" + pi.shell("pidof python3.13").strip()


def test_both_leds_are_lit_once_it_is_ready(pi):
    pi.wait_for(lambda: pi.lit(LED) and pi.lit(OWN_LED))
    assert "(engine cryptography, protect file)" in pi.shell(f"cat {ROOT}/run/qey.log")


def test_it_states_no_serial_number(pi):
    assert pi.usb.device[SERIAL_NUMBER] == 0


@pytest.mark.parametrize("algorithm", [ES256, ML_DSA_44, ML_DSA_87])
def test_it_registers_and_signs_in_for_one_press_each(pi, algorithm):
    presses, blinks = pi.presses, len(pi.changes[OWN_LED])
    made = pi.passkey(alg=algorithm)
    assert made.auth_data.credential_data.public_key[3] == algorithm
    verify(made, pi.sign_in(made))
    assert pi.presses == presses + 2
    assert len(pi.changes[OWN_LED]) >= blinks + 3


def test_it_signs_nothing_while_the_led_blinks_unanswered(pi):
    made = pi.register()
    cancel, blinks = threading.Event(), len(pi.changes[LED])

    def give_up():
        pi.wait_for(lambda: len(pi.changes[LED]) > blinks + 6)
        cancel.set()

    pi.touches = False
    threading.Thread(target=give_up).start()
    with fails(ERR.KEEPALIVE_CANCEL):
        pi.sign_in(made, event=cancel)
    pi.touches = True


def test_the_key_runs_in_its_sandbox(pi, process):
    status = dict(re.findall(r"(\w+):\s*(.*)", pi.shell(f"cat {process}/status")))
    assert status["Uid"].split() == [str(QEY_ID)] * 4
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    for namespace in ("ipc", "mnt", "net", "uts"):
        assert (
            len(
                set(
                    pi.shell(
                        f"for p in /proc/1 {process}; do readlink $p/ns/{namespace}; done"
                    ).split()
                )
            )
            == 2
        )


def test_of_proc_the_key_sees_only_processes(pi, process):
    names = pi.shell(f"ls -1 {process}/root/proc 2>/dev/null | cat").split()
    assert {name for name in names if not name.isdigit()} == {"self", "thread-self"}


def test_the_key_can_open_no_device_but_its_own(pi, process):
    group = f"{ROOT}/sys/fs/cgroup/system.slice/qey.service"
    opening = f"sh -c 'echo $$ >{group}/cgroup.procs; true </devices/%s' || true"
    assert pi.shell(opening % "gpiochip0") == pi.shell(opening % "i2c-1") == ""
    assert "Operation not permitted" in pi.shell(opening % "mmcblk0")


def test_it_neither_looks_for_a_tpm_nor_loads_its_library_or_the_screens(pi, process):
    assert pi.shell("ls /sys/bus/spi/devices") == ""
    assert not re.search("tss2|PIL", pi.shell(f"cat {process}/maps"))


def test_it_asks_the_host_for_the_current_that_it_needs(pi):
    assert pi.usb.configuration[8] * 2 == 400  # mA


def test_nothing_runs_but_systemd_and_the_key(pi):
    programs = pi.shell("for p in /proc/[0-9]*; do readlink $p/exe; done; true").split()
    ours = {program.rpartition("/")[2] for program in programs} - {"busybox"}
    assert ours == {"systemd", "python3.13"}


def test_there_is_no_ip_stack_and_no_module_can_be_loaded(pi):
    protocols = {line.split()[0] for line in pi.shell("cat /proc/net/protocols").splitlines()[1:]}
    assert protocols == {"NETLINK", "UNIX", "UNIX-STREAM"}
    assert pi.shell("cat /proc/sys/kernel/modules_disabled") == "1\n"


def test_the_random_generator_was_ready_before_the_key(pi):
    log = pi.shell("dmesg")
    assert log.index("crng init done") < log.index("Started qey.service")
    assert "uninitialized urandom read" not in log


def test_the_drivers_that_qemu_can_run_have_bound(pi):
    bound = pi.shell("for d in /sys/bus/platform/devices/*/driver; do readlink $d; done").split()
    assert {path.rpartition("/")[2] for path in bound} >= {
        *("bcm2835-dma", "bcm2835-mbox", "bcm2835-rng", "bcm2835-wdt", "bcm2835_thermal"),
        *("leds-gpio", "raspberrypi-firmware", "raspberrypi-power", "sdhost-bcm2835"),
        *("dwc2", "usb_phy_generic"),
    }


def test_the_driver_check_notices_a_missing_driver():
    built = kit.kernel_directory()
    image = (built / "Image").read_bytes().replace(b"brcm,bcm2835-usb\0", bytes(17))
    with pytest.raises(drivers.BuildError, match=r"for /soc/serial@7e201000 .*, /soc/usb@\w+ \S+$"):
        drivers.check(built / DEVICE_TREE, image, "")


def test_only_the_key_partition_is_written(pi, card, flash):
    pi.passkey()
    fresh = flash()
    assert card.rest_digest() == fresh.rest_digest()
    assert card.keys_digest() != fresh.keys_digest()


def test_a_key_that_has_stopped_leaves_the_bus_and_comes_back(pi):
    unready = "while pidof python3.13; do :; done; until killall -9 python3.13; do :; done"
    for stop in ("killall python3.13", f"killall -9 python3.13; {unready}"):
        before = pi.usb.enumerations
        pi.shell(f"{{ {stop}; }} >/dev/null 2>&1")
        pi.wait_for(lambda before=before: pi.usb.enumerations > before)
    assert pi.connect().qey("info")[0] == 0
    test_nothing_runs_but_systemd_and_the_key(pi)
