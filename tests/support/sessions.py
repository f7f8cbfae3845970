"""The computer's sessions against a key in this process, with an owner who knows the answers."""

import re

from qey.errors import QeyError
from qey.host.client.person import Person
from qey.host.client.session import Session
from qey.host.terminal.wording import in_words
from qey.key.screen.flow import Release
from qey.key.screen.pages import Switch
from qey.shared.recovery_code import RecoveryCode
from tests.support.screen import READING, Hand, ScreenRig


class Answers(Person):
    """``code`` is the last that they have written down or have been handed."""

    can_answer_again = False

    def __init__(self, pin=None, new_pin=None, code=None):
        super().__init__()
        self.pin, self.new_pin, self.code = pin, new_pin, code
        self.told, self.asked = [], []
        self.on_screen = {}  # what they press while these words are shown

    def tell(self, sentence):
        self.told.append(in_words(sentence))

    def confirm(self, question):
        self.asked.append(question)

    def ask_pin(self, question):
        return self.ask_secret("PIN") or super().ask_pin(question)

    def ask_secret(self, what):
        self.asked.append(what)
        return str(self.code) if "code" in what else self.pin

    def ask_new_secret(self, what):
        self.asked.append(what)
        return self.new_pin

    def take_down(self, code):
        self.code = code


def open_session(device, person):
    """One that stays open, and lets the key's status codes through."""
    return Session(None, person, device=device).__enter__()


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
        if presses := [press for words, press in answers.on_screen.items() if words in text]:
            self.make(presses[0])
        elif text.startswith("New PIN"):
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
        """``job(session)``. A failure is in the terminal's words."""
        self.hand.answers = answers
        try:
            with Session(None, answers, device=self) as session:
                return job(session)
        except QeyError as error:
            error.args = (in_words(error),)
            raise
        finally:
            assert self.faults == []
