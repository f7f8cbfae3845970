"""A key and its spare in this process, and their owner's commands."""

from qey.host.backup import saving
from qey.host.backup.restoring import Choices, Restore
from qey.host.backup.spares import Spare
from qey.host.client.otp import Otp
from qey.host.client.protecting import Protecting
from qey.host.client.smart_card import SmartCard
from qey.host.folders.shelf import File
from qey.shared.changes import Effect
from qey.shared.modes import FILE
from tests.support.rig import PIN
from tests.support.sessions import Answers

SPARE_PIN = "the spare's own PIN"


def effects(done):
    """How many things an update has added, changed and deleted."""
    changed = sum(map(done.changes.number, (Effect.CHANGED, Effect.WEAKENED)))
    return done.changes.added.total, changed, done.changes.number(Effect.DELETED)


class Twins:
    def __init__(self, main, spare):
        self.main, self.spare, self.pin = main, spare, PIN
        owner = Answers(new_pin=PIN)
        main.do(lambda session: Protecting(session).set_up(FILE), owner)
        self.code = owner.code

    def back_up(self, key=None, pin=None):
        job = lambda session: saving.from_key(session).file  # noqa: E731
        return (key or self.main).do(job, Answers(pin or self.pin))

    def update(self, file=None, key=None, pin=SPARE_PIN, code=None, **choices):
        self.owner = Answers(pin, SPARE_PIN, code)
        spare = Spare([File.read(file or self.back_up())], Choices(**choices), self.owner)
        return (key or self.spare).do(spare.bring_up_to_date, self.owner)

    def make(self, key, name):
        user = {"id": name.encode(), "name": name}
        return key.register(rk=True, user=user, token=key.token(pin=self.pin_of(key)))

    def on_the_spare(self):
        self.spare.token(pin=SPARE_PIN)
        return sorted(
            each.passkey.user.name for each in self.spare.core.store.credentials.vault().passkeys()
        )

    def update_main(self, **more):
        """The same steps, the other way round."""
        return self.update(self.back_up(self.spare, SPARE_PIN), self.main, self.pin, **more)

    def restore_main(self, file=None):
        self.main.replug()
        self.main.ctap.reset()
        named = [File.read(file)] if file else []
        job = lambda session: Restore(named, Choices(), session.person).to_key(session)  # noqa: E731
        return self.main.do(job, Answers(None, self.pin, self.code))

    def give_code(self, key, code):
        """By its card."""
        key.recovery = code.recipient()
        key.replug()

    def pin_of(self, key):
        return SPARE_PIN if key is self.spare else self.pin

    def at(self, key, method, *arguments):
        """Call a method of ``Otp`` or ``SmartCard``."""
        kind = Otp if method in vars(Otp).values() else SmartCard
        return key.do(lambda session: method(kind(session), *arguments), Answers(self.pin_of(key)))
