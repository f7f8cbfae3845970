"""QEMU killed at random moments. What the guest has handed to the card survives that."""

import contextlib
import random
import threading
import time

from tests.support.rig import verify

CUTS = 3


def test_no_cut_loses_a_passkey_or_turns_the_counter_back(flash, plug_in):
    chance, card = random.Random(12), flash()
    # The first cut falls in the first start, soon after the store's first file appears.
    with plug_in(card) as pi:
        pi.shell("until [ -e /proc/1/root/var/lib/qey/store/vital.0 ]; do sleep 0.02; done")

    passkeys, counters, counting = [], [], None

    def sign_in(pi, passkey):
        verify(passkey, pi.sign_in(passkey, up=False))
        counters.append(pi.sign_in(counting, up=False).auth_data.counter)

    for cut in range(CUTS + 1):
        with plug_in(card) as pi:
            pi.connect()
            counting = counting or pi.register_u2f()
            for passkey in passkeys:
                sign_in(pi, passkey)
            assert pi.info.remaining_disc_creds <= 10_000 - len(passkeys)
            if cut == CUTS:
                break
            start = time.monotonic()
            passkeys.append(pi.passkey(alg=-48))
            threading.Timer(chance.uniform(0, 3) * (time.monotonic() - start), pi.unplug).start()
            with contextlib.suppress(ConnectionError):
                while True:
                    passkeys.append(pi.passkey(alg=chance.choice([-7, -48])))
                    sign_in(pi, passkeys[-1])
            assert not pi.on
    assert counters == sorted(set(counters))
