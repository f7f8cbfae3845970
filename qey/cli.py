"""The ``qey`` command."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Container, Sequence

from qey import __version__
from qey.errors import QeyError, cause

# Each entry names a function that adds the command's arguments to a parser and sets ``run``, a
# function of the parsed arguments that returns the exit status, or None for success. Only the
# chosen command's module is imported, so the key starts quickly and never loads the owner's tools.
COMMANDS = {
    "run": ("qey.key.service:command", "be a security key, on USB or emulated"),
    "manager": (
        "qey.host.commands.manager:command",
        "look after the key on a page in your browser",
    ),
    "setup": (
        "qey.host.commands.setup:command",
        "give a new key a PIN, a recovery code and a backup",
    ),
    "protect": ("qey.host.commands.protect:command", "change the protection, and keep everything"),
    "spare": ("qey.host.commands.spare:command", "make this key a twin of another, or update it"),
    "name": ("qey.host.commands.name:command", "show or change what the key is called"),
    "choose": ("qey.host.commands.choose:command", "use a key that an update has kept aside"),
    "doctor": ("qey.host.commands.doctor:command", "check a key, over USB or on the Pi itself"),
    "backup": ("qey.host.commands.backup:command", "save the key to one encrypted file"),
    "restore": (
        "qey.host.commands.restore:command",
        "fill an empty key from a backup, or check one",
    ),
    "recovery": (
        "qey.host.commands.recovery:command",
        "make a recovery code, for backups over USB",
    ),
    "card": (
        "qey.host.commands.card:command",
        "set up or upgrade a flashed card, in a card reader",
    ),
    "demo": ("qey.lab.demo:command", "register and sign in with an emulated key"),
    "info": ("qey.host.commands.info:command", "show what the key is and how it is set up"),
    "pin": ("qey.host.commands.pin:command", "set or change the PIN, or replace a forgotten one"),
    "unlock": ("qey.host.commands.unlock:command", "give a locked key its PIN"),
    "lock": ("qey.host.commands.lock:command", "lock a sealed key, and end any lasting touch"),
    "passkeys": ("qey.host.commands.passkeys:command", "list, delete or rename passkeys"),
    "config": ("qey.host.commands.config:command", "change the key's PIN and touch policy"),
    "reset": ("qey.host.commands.reset:command", "erase the key"),
    "ssh": (
        "qey.host.commands.ssh:command",
        "make post-quantum SSH keys, and serve them as an agent",
    ),
    "age": ("qey.host.commands.age:command", "make post-quantum identities for age"),
    "otp": ("qey.host.commands.otp:command", "keep accounts for one-time codes, and get a code"),
    "challenge": ("qey.host.commands.challenge:command", "set up a secret for KeePassXC"),
    "openpgp": ("qey.host.commands.openpgp:command", "list gpg's keys, or let a touch last"),
    "smartcard": ("qey.host.commands.smartcard:command", "turn the smart card on or off"),
    "rp": ("qey.lab.rp:command", "serve a local site to try post-quantum sign-in on"),
    "test-key": (
        "qey.testing._test_key:command",
        "be an emulated key for a site's tests, in lines of JSON",
    ),
    "vectors": ("qey.testing._vectors:command", "print ML-DSA test vectors for WebAuthn"),
    "bench": ("qey.lab.bench:command", "measure the key and its signature schemes"),
    "completion": ("qey.cli:_completion", "print a script that completes qey's words in a shell"),
}


class _Parser(argparse.ArgumentParser):
    """Its subcommands' parsers are of this class too."""

    def format_help(self) -> str:
        from qey.host.commands.examples import help_for

        return super().format_help() + help_for(self.prog)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a letter of some name
        sys.stdout.reconfigure(errors="backslashreplace")
    argv = sys.argv[1:] if argv is None else argv
    try:
        args = _parser(argv[:1]).parse_args(argv)
        return args.run(args) or 0
    except BrokenPipeError:  # the reader of the output, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (QeyError, OSError) as error:
        print(f"qey: {_in_words(error, args)}", file=sys.stderr)
    except ModuleNotFoundError as error:
        from qey.host.commands.packages import how_to_get

        if (advice := how_to_get(error.name)) is None:
            raise
        print(f"qey: {advice}", file=sys.stderr)
    except MemoryError:
        print("qey: There is not enough memory; close other programs.", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 1


def _in_words(error: QeyError | OSError, args: argparse.Namespace) -> str:
    """Give an error's cause, and its remedy if it has one. Only the owner's tools have those."""
    if not hasattr(error, "remedy"):
        return cause(error)
    from qey.host.terminal.wording import in_words

    return in_words(error, getattr(args, "udp", None))


def manager() -> int:
    """``qey-manager``, for a double click, whose window would close before it was read."""
    status = main(["manager", *sys.argv[1:]])
    if status == 1 and sys.platform == "win32" and sys.stdin.isatty():
        input("Press Enter to close this window.")
    return status


def _parser(chosen: Container[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="qey", description="A post-quantum FIDO2 security key.")
    parser.add_argument("--version", action="version", version=f"qey {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (target, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in chosen:
            module, function = target.split(":")
            getattr(importlib.import_module(module), function)(command)
    return parser


def _completion(parser: argparse.ArgumentParser) -> None:
    from qey.host.commands import completion

    parser.add_argument("shell", choices=completion.SHELLS)
    parser.set_defaults(run=lambda args: print(completion.script(_parser(COMMANDS), args.shell)))
