"""The image has no pcscd, so a few lines speak CCID to it through the kernel's own USB host."""

from tests.support.card import OATH, apdu, tlv
from tests.support.rig import verify

CLIENT = b"""
import array, fcntl, glob, os, struct, sys
device = os.open(max(glob.glob("/dev/bus/usb/001/*")), os.O_RDWR)
descriptors = os.read(device, 4096)
to_key, from_key = descriptors[-12], descriptors[-5]

def bulk(endpoint, data):
    buffer = array.array("B", data)
    request = bytearray(struct.pack("IIIP", endpoint, len(data), 200_000, buffer.buffer_info()[0]))
    return buffer[: fcntl.ioctl(device, 0xC0185502, request)].tobytes()

for number, data in enumerate(map(bytes.fromhex, ["", *sys.argv[1:]])):
    bulk(to_key, struct.pack("<BIBB3x", 0x6F if data else 0x62, len(data), 0, number) + data)
    while (reply := bulk(from_key, bytes(4096)))[7] & 0x80:
        pass
    print(reply[10:].hex())
"""
INTERFACES = "cat /sys/bus/usb/devices/1-1:*/bInterfaceClass"


def test_a_code_comes_by_the_smart_card_and_a_signature_by_fido(flash, plug_in):
    card = flash()
    with plug_in(card) as pi:
        made = pi.connect().register()
        secret = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ\n"
        assert pi.qey("otp", "add", "--hotp", "--no-touch", "Bank", input=secret)[0] == 0
        assert "plug it in again" in pi.qey("smartcard", "on")[1]
        assert pi.shell(INTERFACES).split() == ["03"]

    with plug_in(card) as pi:
        assert pi.connect().shell(INTERFACES).split() == ["03", "0b"]
        pi.send("/run/ccid.py", CLIENT)
        commands = [apdu(0xA4, 0x0400, OATH), apdu(0xA2, 1, tlv(0x71, b"Bank") + tlv(0x74))]
        client = "chroot /proc/1/root /usr/bin/python3.13 /run/ccid.py"
        pi.shell(f"{client} {' '.join(each.hex() for each in commands)} >/said 2>&1 & true")
        verify(made, pi.sign_in(made))
        pi.wait_for(lambda: len(pi.shell("cat /said").split()) >= 3)
        assert pi.shell("cat /said").split()[-1] == f"760506{1284755224:08x}9000"
