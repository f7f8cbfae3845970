"""The computer's sessions against a key in this process, with an owner who knows the answers."""

import contextlib
import re

from qey.host.client.session import conversation
from qey.key.screen.flow import Release
from qey.key.screen.pages import Switch
from qey.shared.recovery_code import RecoveryCode
from tests.support.screen import READING, Hand, ScreenRig


class Answers:
    """A ``Person``. ``code`` is the last that they have written down or have been handed."""

    can_answer_again = False

    def __init__(self, pin=None, new_pin=None, code=None):
        self.pin, self.new_pin, self.code = pin, new_pin, code
        self.told, self.asked = [], []

    def tell(self, sentence):
        self.told.append(sentence)

    def confirm(self, question):
        self.asked.append(question)

    def wants_to_retry(self):
        return False

    def ask_secret(self, what):
        self.asked.append(what)
        return str(self.code) if "code" in what else self.pin

    def ask_new_secret(self, what):
        self.asked.append(what)
        return self.new_pin

    def take_down(self, code):
        self.code = code

    @contextlib.contextmanager
    def transfer(self, verb, size):
        yield lambda done: None


class Obliging(Hand):
    """At the screen, with the same answers. They agree to every page."""

    answers = Answers()
    _holding = None

    def pause(self):
        self.core.now += READING
        text, answers = self.glass.frames[-1], self.answers
        if self._holding is self.screen._flow.shown:
            return False
        if self._holding:
            self.glass.events.put(Release(Switch.A))
            self._holding = None
        if text.startswith("Write this on paper"):
            answers.code = RecoveryCode.parse(" ".join(text.splitlines()[1:4]))
        if text.startswith("New PIN"):
            self.make(f"type {answers.new_pin}")
        elif re.match("PIN(:| to| for)", text):
            self.make(f"type {answers.pin}")
        elif re.match("Code, |Your recovery code", text):
            self.make(f"type {answers.code}")
        elif "Hold #5" in text:
            self._holding = self.screen._flow.shown
            self.make("hold")
        else:
            self.make("a")
        return False


class SessionRig(ScreenRig):
    """It has a screen only while one is fitted."""

    def __init__(self, *arguments, screen=False, **more):
        super().__init__(*arguments, **more)
        self.hand = Obliging(self)
        self.frames = self.hand.glass.frames
        self.fit_screen(screen)

    def fit_screen(self, fitted):
        self.person = self.hand if fitted else self.button

    def do(self, job, answers):
        """``job(ctap, person)``, with the key's refusals put into words."""
        self.hand.answers = answers
        try:
            with conversation(self) as ctap:
                return job(ctap, answers)
        finally:
            assert self.faults == []
