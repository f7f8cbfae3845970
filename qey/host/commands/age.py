"""Defines ``qey age``, for identities whose private keys stay on the Qey."""

import argparse

from qey.host.age.identity import AT_STAKE, identity, identity_file, recipient
from qey.host.backup import saving
from qey.host.client.features import has_pin
from qey.host.client.keys import Held
from qey.host.client.session import Session
from qey.host.commands.key_commands import KeyCommands
from qey.host.terminal import tell
from qey.host.terminal.person import agree_to_no_backup
from qey.shared.kinds import AGE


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
        return recipient(key.public_key) if args.recipient else identity_file(key)

    def members(self, key: Held) -> dict[str, str]:
        return {"recipient": recipient(key.public_key), "identity": identity(key.public_key)}

    def before_new(self, session: Session) -> None:
        agree_to_no_backup(session, AT_STAKE)

    def after_new(self, session: Session) -> None:
        if not saving.after_new_secret(session):
            tell("Files for this key are lost with this Qey, until you make a backup.")
        if not has_pin(session.ctap):
            tell(
                "The Qey has no PIN, so this key is not sealed, and a copy of the card opens its "
                "files. To seal the keys that you make from now on, run: qey pin set"
            )
