"""Every target, by name. A target takes a scratch directory, and gives a function of bytes."""

from tests.fuzz import backups, otp, recovery, smart_card, ssh_and_age, targets

TARGETS = targets.TARGETS | ssh_and_age.TARGETS | recovery.TARGETS | smart_card.TARGETS
TARGETS |= otp.TARGETS | backups.TARGETS
