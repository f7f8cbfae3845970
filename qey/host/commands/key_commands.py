"""Defines ``new`` and ``list``, which ``qey ssh`` and ``qey age`` have in common."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from qey.errors import QeyError, cause
from qey.host.backup import saving
from qey.host.client.keys import Held, Keys, checked_name
from qey.host.client.session import Session
from qey.host.commands.arguments import (
    NO_SET_UP,
    Actions,
    add_action,
    add_allow_weaker,
    touch_seconds,
)
from qey.host.files import new_file
from qey.host.terminal import tell
from qey.host.terminal.afterwards import refresh_backup
from qey.host.terminal.new_secret import session_for_new_secret
from qey.host.terminal.person import AtTerminal
from qey.shared.kinds import Purpose
from qey.shared.limits import MAX_TOUCH_LASTS, normalized
from qey.shared.search import is_searchable
from qey.shared.words import listed, visible


class KeyCommands:
    """Runs ``new`` and ``list`` for one kind of key.

    A subclass says how its kind of key is printed.
    """

    kind: Purpose
    what: str  # ``text``, in words

    def text(self, key: Held, args: argparse.Namespace) -> str:
        raise NotImplementedError

    def members(self, key: Held) -> dict[str, str]:
        """Give the members that this kind of key adds to the JSON."""
        raise NotImplementedError

    def before_new(self, session: Session) -> None:
        """Raise QeyError, to make no key."""

    def after_new(self, session: Session) -> None:
        saving.after_new_secret(session)

    def add_to(self, actions: Actions) -> "argparse._MutuallyExclusiveGroup":
        """Add both actions, and return the choice of what ``list`` prints."""
        summary = f"make a key on the Qey, and print its {self.what}"
        new = add_action(actions, "new", summary, self._new)
        new.add_argument("name", metavar="NAME", help="a label, which is no secret")
        new.add_argument(
            "--verify-required",
            action="store_true",
            help="need the PIN for each use, besides a touch",
        )
        new.add_argument(
            "--touch-lasts",
            type=touch_seconds,
            default=0,
            metavar="SECONDS",
            help=f"after a touch, need neither touch nor PIN for so long (up to {MAX_TOUCH_LASTS})",
        )
        add_allow_weaker(new, NO_SET_UP)
        listing = add_action(actions, "list", f"print each key's {self.what} again", self._list)
        listing.add_argument("name", nargs="?", metavar="NAME", help="only the key of this name")
        for parser in (new, listing):
            parser.add_argument(
                "-o", "--output", type=Path, metavar="FILE", help="write to this new file"
            )
        formats = listing.add_mutually_exclusive_group()
        formats.add_argument("--json", action="store_true", help="print JSON, for programs")
        return formats

    def _new(self, args: argparse.Namespace) -> None:
        keys, name = self._keys(args, AtTerminal(args.udp)), checked_name(args.name)
        with session_for_new_secret(args) as session:
            key = keys.new(
                session,
                name,
                verify_required=args.verify_required,
                touch_lasts=args.touch_lasts,
                before=self.before_new,
            )
            try:
                _put(self.text(key, args), args.output)
            except (QeyError, OSError) as error:
                again = f"The key was made; print it with: qey {self.kind.word} list"
                raise QeyError(f"{cause(error)} {again}") from None
            finally:
                self.after_new(session)

    def _list(self, args: argparse.Namespace) -> None:
        word, noun = self.kind.word, self.kind.noun
        person = AtTerminal(args.udp)
        keys = self._named(args, person)
        none = f"The Qey holds no {noun}; make one with: qey {word} new NAME"
        if args.json:
            _put(json.dumps(self._described(keys), indent=2), args.output)
        elif keys:
            _put("\n".join(self.text(key, args) for key in keys), args.output)
        elif args.output:
            raise QeyError(none)
        else:
            tell(none)
        if unsealed := [visible(key.name) for key in keys if key.sealed is False]:
            tell(f"Not sealed under the PIN, so readable from a card: {listed(unsealed)}.")
        refresh_backup(person, args.udp, patient=True)

    def _named(self, args: argparse.Namespace, person: AtTerminal) -> list[Held]:
        """List the keys of the name that was given, or else all of them."""
        keys = self._keys(args, person)
        if args.name is None:
            return list(keys.held())
        name = normalized(args.name)
        if is_searchable(name) and (found := list(keys.held(name=name))):
            return found
        missing = f"The Qey holds no {self.kind.noun} named {visible(args.name)}"
        raise QeyError(f"{missing}; see them all with: qey {self.kind.word} list")

    def _keys(self, args: argparse.Namespace, person: AtTerminal) -> Keys:
        if args.output:
            new_file.require_unused(args.output)
        return Keys(self.kind, args.udp, person)

    def _described(self, keys: Sequence[Held]) -> list[dict[str, object]]:
        return [
            {"name": key.name, **self.members(key)}
            | {"verify_required": key.verify_required, "touch_lasts": key.touch_lasts}
            | {"sealed": bool(key.sealed)}
            for key in keys
        ]


def _put(text: str, file: Path | None) -> None:
    if file:
        new_file.write(file, f"{text}\n".encode())
    else:
        print(text, flush=True)
