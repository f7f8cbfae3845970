"""Opens the session of a command that makes a secret, after any set-up that the key needs."""

import argparse
import sys
from contextlib import AbstractContextManager

from qey import process
from qey.host.backup import saving
from qey.host.client.first_secret import set_up_first
from qey.host.client.session import Session
from qey.host.terminal import paper
from qey.host.terminal.person import AtTerminal
from qey.shared.recovery_code import RecoveryCode


class _BesideTheResult(AtTerminal):
    """Shows a recovery code only on the terminal, since standard output may be a public key's."""

    @property
    def can_answer_again(self) -> bool:
        return super().can_answer_again and sys.stderr.isatty()

    def take_down(self, recovery_code: RecoveryCode) -> None:
        paper.take_down(recovery_code, self, sys.stderr)


def session_for_new_secret(
    args: argparse.Namespace, *, sealed: bool = True
) -> AbstractContextManager[Session]:
    process.guard_memory()
    session = Session(args.udp, _BesideTheResult(args.udp, yes=getattr(args, "yes", False)))
    back_up = saving.after_new_secret
    return set_up_first(session, back_up, allow_weaker=args.allow_weaker, sealed=sealed)
