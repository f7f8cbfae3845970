"""The PIN, token and credential rules as a plain model, run beside the key across restarts."""

import contextlib
import random
from dataclasses import dataclass

import pytest
from cryptography.exceptions import InvalidSignature
from fido2.ctap import CtapError

from tests.support.rig import BE, ERR, PERMISSION, CoreRig, descriptor, verify

SITES = ["a.org", "b.org"]
PINS = ["the first long PIN", "the second long PIN"]
MC, GA, CM = PERMISSION.MAKE_CREDENTIAL, PERMISSION.GET_ASSERTION, PERMISSION.CREDENTIAL_MGMT


@dataclass
class Token:
    value: bytes
    permissions: int
    site: str | None
    issued: float
    used: bool = False


@dataclass
class Made:
    registration: object
    site: str
    user: bytes | None  # a passkey's
    protect: int
    sealed: bool
    alive: bool = True


class Model:
    def __init__(self, core, rng, sealed):
        self.core, self.rng, self.sealed = core, rng, sealed
        self.pin, self.retries, self.in_a_row = None, 8, 0
        self.token = self.last_token = None
        self.made, self.signed, self.powered_at, self.unlocked = [], 0, 0.0, False
        self.in_use = False

    def expect(self, status, action):
        """Run ``action``, which must fail with ``status``, or succeed if that is None."""
        try:
            result = action()
        except CtapError as error:
            assert error.code == status
            return None
        assert status is None
        return result or True

    def attempt(self, guess):
        if self.pin is None:
            return ERR.PIN_NOT_SET
        if self.retries and self.in_a_row < 3:
            if self.retries <= 2 and not self.core.person.touches:
                return ERR.OPERATION_DENIED
            if guess == self.pin:
                self.retries, self.in_a_row, self.unlocked = 8, 0, True
                return None
            self.retries, self.in_a_row = self.retries - 1, self.in_a_row + 1
        if self.retries == 0:
            return ERR.PIN_BLOCKED
        return ERR.PIN_AUTH_BLOCKED if self.in_a_row == 3 else ERR.PIN_INVALID

    def guess(self):
        return self.rng.choice([self.pin or PINS[0]] * 2 + PINS)

    def authorize(self, permission, site):
        token = self.token
        if not token or self.core.now - token.issued >= (600 if token.used else 30):
            self.token = None
            return ERR.PIN_AUTH_INVALID
        if not token.permissions & permission:
            return ERR.PIN_AUTH_INVALID
        token.used = True
        return None if token.site in (None, site) else ERR.PIN_AUTH_INVALID

    def touch(self):
        if not self.core.person.touches:
            return ERR.OPERATION_DENIED
        if self.token:
            self.token.permissions = 0
        return None

    def offered_token(self, site):
        """Often a fresh token, sometimes the last one whatever became of it, or none."""
        if self.pin and self.rng.random() < 0.5:
            self.get_token(site)
        return self.last_token if self.pin and self.rng.random() < 0.7 else None

    # The steps

    def set_pin(self):
        pin = self.rng.choice(PINS)
        untouched = ERR.OPERATION_DENIED if self.in_use and not self.core.person.touches else None
        status = ERR.PIN_AUTH_INVALID if self.pin else untouched
        if self.expect(status, lambda: self.core.pin.set_pin(pin)):
            self.pin, self.unlocked, self.in_use = pin, True, True

    def change_pin(self):
        old, new = self.guess(), self.rng.choice(PINS)
        if self.expect(self.attempt(old), lambda: self.core.pin.change_pin(old, new)):
            self.pin, self.token = new, None

    def get_token(self, site=None):
        guess = self.guess()
        permissions = self.rng.choice([MC | GA | CM, MC | GA, MC, GA]) if site else CM
        if value := self.expect(
            self.attempt(guess), lambda: self.core.token(permissions, site, guess)
        ):
            self.token, self.last_token = Token(value, permissions, site, self.core.now), value

    def register(self):
        site, protect = self.rng.choice(SITES), self.rng.randint(1, 3)
        user, token = self.rng.choice([None, b"1", b"2"]), self.offered_token(site)
        if token:
            status = self.authorize(MC, site)
        else:
            needs_pin = self.pin and (user or (protect == 3 and not self.unlocked))
            status = ERR.PUAT_REQUIRED if self.sealed or needs_pin else None
        more = {"rk": bool(user), "token": token, "extensions": {"credProtect": protect}}
        registration = self.expect(
            status or self.touch(),
            lambda: self.core.register(rp=site, user={"id": user or b"0", "name": "n"}, **more),
        )
        if registration:
            for other in self.made:
                other.alive &= not (user and (other.site, other.user) == (site, user))
            sealed = self.sealed or bool(self.pin and (user or protect == 3))
            self.made.append(Made(registration, site, user, protect, sealed))
            self.in_use = True

    def sign_in(self):
        named = self.rng.choice([None, *self.made[-4:]])
        site = named.site if named and self.rng.random() < 0.9 else self.rng.choice(SITES)
        up, token = self.rng.random() < 0.7, self.offered_token(site)
        status, locked = None, self.pin and not self.unlocked
        if token:
            status = self.authorize(GA, site)
        elif self.sealed and (up or (locked and not named)):
            status = ERR.PUAT_REQUIRED
        visible = 3 if token else 2 if named else 1
        found = [
            each
            for each in ([named] if named else [each for each in self.made if each.user])
            if each.alive and each.site == site and each.protect <= visible
        ]
        readable = [each for each in found if not (locked and each.sealed)]
        void = bool(found and not readable and named and not up)
        if locked and not readable and not void:
            hidden = (
                found if named else [e for e in self.made if e.alive and e.user and e.protect == 1]
            )
            status = status or (ERR.PUAT_REQUIRED if hidden else None)
        found = found if void else readable
        status = status or (None if found else ERR.NO_CREDENTIALS) or (self.touch() if up else None)
        ids = [named.registration] if named else []
        if signed := self.expect(
            status, lambda: self.core.sign_in(*ids, rp=site, up=up, token=token)
        ):
            if void:
                assert (signed.auth_data.flags, signed.auth_data.counter) == (0, 0)
                with pytest.raises(InvalidSignature):
                    verify(named.registration, signed)
                return
            verify(found[-1].registration, signed)
            assert (signed.number_of_credentials or 1) == len(found)
            assert signed.auth_data.flags == BE | up | bool(token) << 2
            assert token or "name" not in (signed.user or {})
            assert signed.auth_data.counter == 0
            self.signed += 1

    def delete(self):
        passkeys = [each for each in self.made if each.user]
        if passkeys and (token := self.offered_token(None)):
            target = self.rng.choice(passkeys)
            status = self.authorize(CM, target.site if target.alive else None)
            status = status or (None if target.alive else ERR.NO_CREDENTIALS)
            credman = self.core.credman(token)
            if self.expect(status, lambda: credman.delete_cred(descriptor(target.registration))):
                target.alive = False

    def reset(self):
        status = ERR.NOT_ALLOWED if self.core.now - self.powered_at > 10 else None
        status = status or (None if self.core.person.touches else ERR.USER_ACTION_TIMEOUT)
        if self.expect(status, self.core.ctap.reset):
            self.pin, self.retries, self.in_a_row, self.token = None, 8, 0, None
            self.unlocked = self.in_use = False
            for each in self.made:
                each.alive = False

    def wait(self):
        self.core.now += self.rng.choice([1, 11, 31, 601])

    def restart(self):
        self.core.restart()
        self.token, self.unlocked = None, False

    def replug(self):
        self.core.replug()
        self.token, self.unlocked, self.in_a_row, self.powered_at = None, False, 0, self.core.now

    def step(self):
        self.core.person.touches = self.rng.random() < 0.9
        steps = [self.set_pin, self.change_pin, self.get_token, self.register, self.sign_in]
        steps += [self.delete, self.reset, self.wait, self.restart, self.replug]
        self.rng.choices(steps, weights=[2, 1, 2, 6, 8, 2, 0.5, 2, 1, 1.5])[0]()
        assert self.core.pin.get_pin_retries()[0] == self.retries
        alive = sum(each.alive and bool(each.user) for each in self.made)
        assert self.core.info.remaining_disc_creds == 10_000 - alive


@pytest.mark.parametrize("mode", ["file", "pin"])
@pytest.mark.parametrize("seed", range(5))
def test_the_key_follows_the_model(tmp_path, cheap_pins, mode, seed):
    with contextlib.closing(CoreRig(tmp_path, mode)) as core:
        model = Model(core, random.Random(seed), sealed=mode == "pin")
        for _ in range(250):
            model.step()
    assert model.signed > 0 and core.faults == []
