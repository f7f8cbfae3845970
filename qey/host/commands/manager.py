"""Defines ``qey manager``, which offers the owner's commands as a page in their browser."""

import argparse
import os
import threading

from qey import process
from qey.host import web
from qey.host.commands.arguments import add_key_argument
from qey.host.folders import places
from qey.host.manager import launching
from qey.host.manager.access import Secret
from qey.host.manager.app import Manager
from qey.host.terminal import tell


def command(parser: argparse.ArgumentParser) -> None:
    add_key_argument(parser)
    parser.add_argument("--port", type=int, default=0, metavar="N", help="default: a free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    parser.add_argument(launching.HANDED_SECRET, dest="secret", help=argparse.SUPPRESS)
    parser.add_argument(launching.HANDED_FOLDER, dest="folder", help=argparse.SUPPRESS)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    process.guard_memory()
    secret = Secret.parse(args.secret) if args.secret else Secret.new()
    if args.folder:
        os.environ[places.VARIABLE] = args.folder
    if args.udp is None and launching.needs_elevation():
        _show(launching.elevated(args.port, secret), args)
        return
    manager = Manager(args.udp, secret)
    server = web.server(args.port, manager.app)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        _show(secret.address(server.port), args)
        manager.pages.await_the_last()
    finally:
        manager.finish()


def _show(address: str, args: argparse.Namespace) -> None:
    if args.no_browser:
        print(address, flush=True)
        return
    tell(f"The manager ends once you close its page. If no browser opens, go to:\n{address}")
    launching.open_browser(address)
