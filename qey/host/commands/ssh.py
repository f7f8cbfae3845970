"""Defines ``qey ssh``, for post-quantum SSH keys that stay on the Qey, and for their agent."""

import argparse
import os
import sys
from pathlib import Path

from qey.errors import QeyError
from qey.host.client.keys import Held
from qey.host.commands.arguments import add_action
from qey.host.commands.key_commands import KeyCommands
from qey.host.ssh import autostart
from qey.host.ssh.agent import Agent
from qey.host.ssh.identities import public_key_line
from qey.shared.kinds import SSH

_UNIX_ONLY = "The agent runs on Linux and macOS only."


def command(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    _Commands().add_to(actions)
    summary = "serve the Qey's keys and those of your other agent, until stopped"
    agent = add_action(actions, "agent", summary, _agent)
    agent.add_argument("--socket", type=Path, required=True, metavar="PATH", help="where to listen")
    at_login = add_action(
        actions, "autostart", "start the agent at login, or undo that", _autostart
    )
    at_login.add_argument("state", choices=("on", "off"))
    for each in (agent, at_login):
        each.add_argument(
            "--other-agent",
            type=Path,
            metavar="PATH",
            help="the socket of the agent with your other keys (default: $SSH_AUTH_SOCK)",
        )
        each.add_argument(
            "--no-forwarding",
            action="store_true",
            help="keep the Qey's keys from hosts that you forward the agent to",
        )


class _Commands(KeyCommands):
    kind = SSH
    what = "public key line"

    def text(self, key: Held, args: argparse.Namespace) -> str:
        return public_key_line(key)

    def members(self, key: Held) -> dict[str, str]:
        return {"public_key": " ".join(public_key_line(key).split()[:2])}


def _agent(args: argparse.Namespace) -> None:
    if sys.platform == "win32":
        raise QeyError(_UNIX_ONLY)
    else:
        from qey.host.ssh.server import serve

        other = str(args.other_agent or os.environ.get("SSH_AUTH_SOCK", "")) or None
        serve(Agent(args.udp, forwarding=not args.no_forwarding), args.socket, other)


def _autostart(args: argparse.Namespace) -> None:
    if sys.platform == "win32":
        raise QeyError(_UNIX_ONLY)
    elif args.state == "off":
        autostart.turn_off()
    else:
        flags = ["--no-forwarding"] * args.no_forwarding
        flags += ["--udp", str(args.udp)] if args.udp else []
        autostart.turn_on(flags, args.other_agent)
