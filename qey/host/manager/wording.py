"""The sessions' sentences name commands. On the page, they name its buttons instead."""

import re

_BUTTONS = {
    "backup": "Make a backup",
    "config always-uv": "Ask for the PIN at every use",
    "doctor": "Check the key",
    "otp list": "Codes",
    "passkeys list": "Passkeys",
    "pin change": "Change the PIN",
    "pin set": "Set a PIN",
    "protect": "Change the protection",
    "reset": "Reset the key",
    "restore": "Restore a backup",
    "setup": "Home",
    "spare": "Update the spare",
    "ssh list": "SSH, age and OpenPGP",
    "age list": "SSH, age and OpenPGP",
    "unlock": "Unlock",
}
_COMMAND = re.compile(
    r"(?:(?P<verb>[Rr]un|with|see|in):? )?"
    rf"'?qey (?P<name>{'|'.join(_BUTTONS)})(?: --udp \d+)?(?! -)'?"
)
_VERBS = {None: "", "run": "choose ", "Run": "Choose "}
_OTHERS = {
    r"add --protect .*|(or )?add --(allow-weaker|without-device-key).*": "to go on all the same, "
    "tick “Allow weaker protection”.",
    "run this again": "try again",
}


def for_the_page(sentence: str) -> str:
    def button(found: re.Match[str]) -> str:
        return f"{_VERBS.get(found['verb'], f'{found[1]} ')}“{_BUTTONS[found['name']]}”"

    worded, count = _COMMAND.subn(button, sentence)
    for pattern, words in _OTHERS.items():
        worded = re.sub(pattern, words, worded)
    return worded + "." * (count > 0 and worded.endswith("”"))
