"""The tpm protection, through the kernel's driver and in the real sandbox."""

from qey.key.board.base import Fault
from qey.key.board.gpio import FLASHES
from tests.image.bonnet import Owner
from tests.support.rig import ERR, PERMISSION, RP, fails, verify

PIN = "190210"


def test_a_key_set_up_on_its_screen_needs_its_chip_and_its_pin(flash, plug_in, tmp_path):
    card, chip = flash(), tmp_path / "chip"
    with plug_in(card, screen=True, tpm=chip) as pi:
        owner = Owner(pi)
        owner.see("Set up")
        assert pi.shell("ls /sys/bus/spi/devices") == ""
        owner.choose("Set up", r"\* As a new key")
        owner.choose("Protection", r"\* tpm:")
        owner.answer("Protection: tpm")
        owner.choose("Recovery code", r"\* No backups")
        owner.answer("If the TPM dies")
        owner.enter_pin("New PIN\n", PIN)
        owner.enter_pin("New PIN again", PIN)
        owner.answer("The key is set up")
        # The real chip's place, where QEMU has none.
        assert pi.shell("cat /sys/bus/spi/devices/spi0.1/modalias") == "spi:slb9670\n"
        pi.connect()
        with owner.during(lambda: pi.pin.get_uv_token(PERMISSION.MAKE_CREDENTIAL, RP)) as asked:
            owner.enter_pin("PIN to", PIN)
        with owner.during(lambda: pi.register(-48, rk=True, token=asked.result())) as made:
            owner.answer("Register")

    with plug_in(card) as pi:
        pi.connect()
        assert pi.code() == FLASHES[Fault.STORE]
        status, said = pi.qey("doctor", "--usb")
        assert status == 1 and "TPM" in said, said

    with plug_in(card, tpm=chip) as pi:
        assert pi.connect().pin.get_pin_retries()[0] == 8
        with fails(ERR.PIN_INVALID):
            pi.token(PERMISSION.GET_ASSERTION, RP, "000000")
        assert pi.pin.get_pin_retries()[0] == 7
        verify(made.result(), pi.sign_in(token=pi.token(PERMISSION.GET_ASSERTION, RP, PIN)))
        assert pi.pin.get_pin_retries()[0] == 8
