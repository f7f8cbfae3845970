"""The smart card, through FunctionFS and beside the FIDO interface."""

from tests.image.usb import HID, SERIAL_NUMBER, SMART_CARD
from tests.image.usb_clients import TRANSFER_BLOCK, Slot
from tests.support.card import OATH, apdu, tlv
from tests.support.rig import verify


def test_a_code_comes_by_the_smart_card_and_a_signature_by_fido(flash, plug_in):
    card = flash()
    with plug_in(card) as pi:
        made = pi.connect().register()
        secret = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ\n"
        flags = ["--hotp", "--no-touch", "--allow-weaker"]
        assert pi.qey("otp", "add", *flags, "Bank", input=secret)[0] == 0
        assert "plug it in again" in pi.qey("smartcard", "on")[1]
        assert list(pi.usb.interfaces) == [HID]

    with plug_in(card) as pi:
        assert list(pi.connect().usb.interfaces) == [HID, SMART_CARD]
        assert pi.usb.string(pi.usb.device[SERIAL_NUMBER]) == "-card"  # a new device to Windows
        slot = Slot(pi.usb)
        slot.power_on()
        slot.transmit(apdu(0xA4, 0x0400, OATH))
        asked = slot.send(TRANSFER_BLOCK, apdu(0xA2, 1, tlv(0x71, b"Bank") + tlv(0x74)))
        verify(made, pi.sign_in(made))
        assert slot.reply(asked).hex() == f"760506{1284755224:08x}9000"
