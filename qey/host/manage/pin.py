"""``qey pin``"""

import argparse

from fido2.ctap2 import ClientPin, Ctap2

from qey.errors import QeyError
from qey.host.arguments import add_action
from qey.host.client import vendor
from qey.host.client.access import has_pin, pin_client, require_attempt_left, worth_a_try
from qey.host.dialogue import ask_new_pin, connected, require_feature
from qey.host.prompts import ask_secret
from qey.host.terminal import tell
from qey.shared.wire import Response, Subcommand


def command(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    add_action(actions, "set", "give the key its first PIN", _set)
    add_action(actions, "change", "replace the PIN", _change)


def _set(args: argparse.Namespace) -> None:
    with connected(args.udp) as ctap:
        require_feature(ctap, ClientPin.is_supported(ctap.info), "a PIN")
        if has_pin(ctap):
            raise QeyError("The key has a PIN already; replace it with: qey pin change")
        if not _on_the_key(ctap):
            pin_client(ctap, tell).set_pin(_ask_new(ctap))
        state = vendor.status_if_offered(ctap)
    print("The PIN is set.")
    _advise(state, args.udp)


def _change(args: argparse.Namespace) -> None:
    with connected(args.udp) as ctap:
        require_feature(ctap, ClientPin.is_supported(ctap.info), "a PIN")
        require_attempt_left(ctap)
        if not _on_the_key(ctap):
            _change_from_here(ctap)
        state = vendor.status_if_offered(ctap)
    print("The PIN is changed.")
    _advise(state, args.udp)


def _ask_new(ctap: Ctap2) -> str:
    return ask_new_pin(vendor.min_new_pin_length(ctap, vendor.status_if_offered(ctap)))


def _advise(state: vendor.Reply, udp_port: int | None) -> None:
    if state.get(Response.unsavedNewestSecret):
        tell(
            "What you make from now on is sealed with a secret that no backup has yet; run: "
            + vendor.backup_command(udp_port)
        )


def _on_the_key(ctap: Ctap2) -> bool:
    return vendor.on_the_key(ctap, Subcommand.enterNewPin, {}, tell, "Enter the PIN on the key.")


def _change_from_here(ctap: Ctap2) -> None:
    require_attempt_left(ctap)  # some may have gone on the key
    current = worth_a_try(ask_secret("current PIN"))
    new = _ask_new(ctap)
    unsealed = vendor.needs_new_pin(ctap, vendor.status_if_offered(ctap))
    if (ctap.info.force_pin_change or unsealed) and new == current:
        raise QeyError("The new PIN must differ from the current one.")
    pin_client(ctap, tell).change_pin(current, new)
