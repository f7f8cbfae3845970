"""The card image: its parts, and in boots/ the whole of it on QEMU's raspi3ap.

These stand in for what QEMU lacks, and none of them is on the card:

- QEMU loads the kernel and the device tree itself, without ``bcm2835-power``.
- The USB controller is the model in dwc2-device.c, and its host is usb.py.
- The test sets the pins high, since there are no pull-ups.
- An EEPROM acknowledges the display's bytes, and simavr's model makes the picture from the trace.
- swtpm is behind QEMU's TPM on I2C, and so ``attach-tpm`` finds no chip on SPI.
- Three of the four cores sleep in most tests, and systemd's time limits are lifted.
- ``qey card`` works on a directory, which mtools copies from and to the card.
"""
