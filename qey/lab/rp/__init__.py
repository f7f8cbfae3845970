"""``qey rp`` serves a relying party on this computer, to try post-quantum sign-in on."""

import argparse

from qey.host import web
from qey.lab.rp.app import create_app
from qey.lab.rp.site import RP_ID


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=int, default=8000, metavar="N", help="8000 by default; 0 picks a free one"
    )
    parser.set_defaults(run=_serve)


def _serve(args: argparse.Namespace) -> None:
    server = web.server(args.port, create_app)
    print(f"The site is at {web.origin(RP_ID, server.port)} until you press Ctrl-C.", flush=True)
    server.serve_forever()
