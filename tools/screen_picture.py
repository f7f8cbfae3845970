"""Draws docs/images/screen.png with the key's own code.

Run it as ``python -m tools.screen_picture``.
"""

from pathlib import Path

from PIL import Image

from qey.device.owner import Action, Approval
from qey.key.screen import dialogs, words
from qey.key.screen.bonnet import Bonnet
from qey.key.screen.drawing import HEIGHT, WIDTH, pixels
from qey.key.screen.entries import PinEntry

PICTURE = Path(__file__).parents[1] / "docs/images/screen.png"
_GAP, _SCALE = 6, 2


def picture():
    signing_in = Approval(Action.SIGN_IN, "example.com", "ada@example.com")
    logging_in = Approval(Action.LOG_IN_WITH_SSH_KEY, user="work", lasts=60, read=("user", "ada"))
    title, site = words.pin_title(signing_in), words.site("example.com")
    pin = PinEntry(title, [*site, "for 10 min"], "8 tries left", lambda pin: None, computer=True)
    pages = next(dialogs.approve(signing_in)), pin, next(dialogs.approve(logging_in))
    return side_by_side([page.frame().labelled(Bonnet.buttons) for page in pages])


def side_by_side(frames):
    whole = Image.new("L", (len(frames) * (WIDTH + _GAP) + _GAP, HEIGHT + 2 * _GAP), 64)
    for index, memory in enumerate(map(pixels, frames)):
        lit = (memory[y // 8 * WIDTH + x] >> y % 8 & 1 for y in range(HEIGHT) for x in range(WIDTH))
        glass = Image.frombytes("L", (WIDTH, HEIGHT), bytes(255 * each for each in lit))
        whole.paste(glass, (_GAP + index * (WIDTH + _GAP), _GAP))
    return whole.resize((whole.width * _SCALE, whole.height * _SCALE), Image.Resampling.NEAREST)


if __name__ == "__main__":
    picture().save(PICTURE)
