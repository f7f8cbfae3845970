"""``qey protect``"""

import argparse

from qey import process
from qey.host.backup import saving
from qey.host.client import status
from qey.host.client.protecting import Protecting
from qey.host.commands.arguments import add_key_argument, add_yes
from qey.host.terminal import tell
from qey.host.terminal.dialogue import AtTerminal, connected
from qey.shared.modes import MODES


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mode", choices=tuple(MODES), help="from the weakest to the strongest")
    add_key_argument(parser)
    add_yes(parser)
    parser.add_argument("--allow-weaker", action="store_true", help="allow a weaker mode")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    process.guard_memory()
    person, mode = AtTerminal(yes=args.yes), MODES[args.mode]
    with connected(args.udp) as ctap:
        moved = Protecting(ctap, person).protect(mode, allow_weaker=args.allow_weaker)
        if moved and status.of_qey(ctap).backed_up is False:
            saving.after_new_secret(ctap, person)
        remarks = moved.remarks(mode, ctap) if moved else []
    print(f"The key's protection is {mode.name}{'' if moved else ' already'}.")
    for remark in remarks:
        tell(remark)
