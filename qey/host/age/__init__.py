"""``qey age``: identities whose private keys stay on the Qey."""

import argparse

from qey.host.age.identity import identity, recipient
from qey.host.client import status, vendor
from qey.host.client.access import has_pin
from qey.host.client.keys import Held, Keys
from qey.host.key_commands import KeyCommands
from qey.host.terminal import tell
from qey.shared.kinds import AGE
from qey.shared.words import visible


def command(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(recipient=False)
    formats = _Commands().add_to(parser.add_subparsers(required=True, metavar="ACTION"))
    formats.add_argument(
        "--recipient", action="store_true", help="print only what others encrypt to"
    )


class _Commands(KeyCommands):
    kind = AGE
    what = "identity file"

    def text(self, key: Held, args: argparse.Namespace) -> str:
        if args.recipient:
            return recipient(key.public_key)
        lines = [f"# name: {visible(key.name)}"]
        if key.touch_lasts:
            lines.append(f"# a touch lasts: {key.touch_lasts} s")
        lines += [f"# public key: {recipient(key.public_key)}", identity(key.public_key)]
        return "\n".join(lines)

    def members(self, key: Held) -> dict[str, str]:
        return {"recipient": recipient(key.public_key), "identity": identity(key.public_key)}

    def advise(self, keys: Keys, made: Held, udp_port: int | None) -> None:
        tell(
            "Files for this key are lost with this Qey, until you make a backup: "
            + vendor.backup_command(udp_port)
        )
        with keys.reach(made.path) as ctap:
            state, protected = status.read(ctap), has_pin(ctap)
        if not state.has_recovery:
            tell(f"Warning: That backup cannot be made yet. {status.NO_RECOVERY_FILE}")
        if not protected:
            tell(
                "The Qey has no PIN, so this key is not sealed, and a copy of the card opens its "
                "files. To seal the keys that you make from now on, run: qey pin set"
            )
