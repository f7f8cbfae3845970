"""Holds what the key does only because some client needs it, with the client and its reason.

The commands follow the specification, and call on this module where a client makes them depart from
it. ``tests/ctap/test_hosts.py`` replays these clients' habits, and ``tests/clients`` runs them.

A few accommodations leave nothing to call, or belong to another layer:

- Firefox refuses a reply that has userSelected, so getAssertion never sends it.
- OpenSSH is misled by a "uv" option that is false, so getInfo states it as true or not at all.
- Chromium would not let its owner type a valid PIN that is shorter than minPINLength, so
  ``Policy.min_pin_length`` is never above the length of the PIN.
- fido2luks does not sort the keys of a map, so ``cbor.decode`` takes them in any order.
- Browsers set a first PIN and write a large blob without asking for a touch, so ``LastTouch`` lets
  the touch before serve.
- U2F clients take a keepalive for the reply, so the HID transport sends them none.
"""

from qey.crypto.algorithms import ALGORITHMS, EDDSA, ES256, Algorithm
from qey.ctap.context import Context
from qey.ctap.params import PinAuth, hash_rp_id
from qey.ctap.status import CtapError, Status, Step
from qey.shared.kinds import Purpose
from qey.storage.contents.credential import CredProtect, User
from qey.storage.contents.vault import Recognized

_TOUCH_ONLY_RP_ID_HASHES = {
    *map(hash_rp_id, ("SelectDevice", ".dummy", "make.me.blink")),
    b"A" * 32,  # this and the next are sent over U2F, in place of a hash
    bytes(32),
}
_OPENSSH_PREFIX, _PAM_U2F_PREFIX = "ssh:", "pam://"
_SYSTEMD_RP_IDS = ("io.systemd.cryptsetup", "io.systemd.home")


# Browsers and Windows


def only_collects_a_touch(rp_id_hash: bytes) -> bool:
    """Tell whether a registration is a dummy, which gets a valid answer and keeps nothing.

    Windows, Chrome and Firefox register with these RP ids only to learn which key the user touches.
    """
    return rp_id_hash in _TOUCH_ONLY_RP_ID_HASHES


def meant_pin_auth(auth: PinAuth, rp_id_hash: bytes, exclude_list: list[bytes] | None) -> PinAuth:
    """Drop the empty pinUvAuthParam from a registration that is more than a request for a touch.

    If a site discourages user verification and knows another key, Windows sends the real
    registration with an empty pinUvAuthParam, and times out at the answer of § 6.1.2, step 1. A
    request for a mere touch has no excludeList. The key could avoid that path by not stating
    makeCredUvNotRqd, but Safari would then ask for the PIN without end.
    """
    is_real = bool(exclude_list) and not only_collects_a_touch(rp_id_hash)
    return PinAuth(None, None) if auth.param == b"" and is_real else auth


def note_locked_second_factor(context: Context) -> None:
    """Remember that a sign-in has named a sealed passkey, and was refused for want of the PIN.

    Browsers give up at that refusal, and do not ask for the PIN. See ``announces_lock``.
    """
    context.store.policy.announce_lock()


def announces_lock(context: Context) -> bool:
    """Tell whether getInfo states alwaysUv, so that a browser brings the PIN to a locked key.

    It is not enforced. Nor is it stated while no PIN can be tried, or it would stop second factors.
    """
    store = context.store
    return store.policy.announces_lock and store.pin.locked and context.device.pin.can_be_tried


def hides_algorithm(context: Context, algorithm: Algorithm) -> bool:
    """Tell whether getInfo leaves an algorithm out, although makeCredential takes it.

    Some versions of Firefox cannot read a list that has ML-DSA, and fall back to U2F. Windows and
    Chrome use ML-DSA only if it is listed. So the owner chooses, with the setting ``list_ml_dsa``.
    """
    return algorithm.post_quantum and not context.state.list_ml_dsa


def in_order_of_choice(context: Context, offered: list[int]) -> list[int]:
    """Move the algorithms that getInfo hides to the end of those that a site offers.

    Sites put ML-DSA first, and a client may pass that on although it cannot take the reply.
    """
    supported = [each for each in offered if each in ALGORITHMS]
    return sorted(supported, key=lambda each: hides_algorithm(context, ALGORITHMS[each]))


def omits_user(user: User, allow_list: list[bytes] | None) -> bool:
    """Tell whether an assertion leaves out its user, as it may when there is an allowList.

    Windows is reported to fail on an empty user id.
    """
    return not user.id and allow_list is not None


# OpenSSH and pam-u2f


def needs_certificate(rp_id: str, algorithm: int) -> bool:
    """Tell whether a new credential needs a one-off certificate in place of self-attestation.

    pamu2fcfg 1.1.0 refuses all self-attestation, and OpenSSH for Windows that of EdDSA.
    """
    for_openssh = rp_id.startswith(_OPENSSH_PREFIX)
    return rp_id.startswith(_PAM_U2F_PREFIX) or (for_openssh and algorithm == EDDSA)


def verifies_unasked(context: Context, rp_id: str, ids: list[bytes] | None, auth: PinAuth) -> bool:
    """Tell whether a sign-in verifies its user on the key, although the request does not ask to.

    "ssh-keygen -K" drops verify-required from the files that it downloads from a key that has "uv".
    OpenSSH then asks for no verification, and credProtect would hide the credential from it.
    """
    from_openssh = rp_id.startswith(_OPENSSH_PREFIX)
    if not (from_openssh and ids and auth.param is None and context.has_built_in_uv):
        return False
    rp_id_hash = hash_rp_id(rp_id)
    if found := context.first_listed(ids, rp_id_hash, Purpose.SIGN_IN, verified=True):
        return found.credential.cred_protect == CredProtect.REQUIRED
    return context.vault().first_hidden(ids, rp_id_hash) is not None


# OpenSSH, pam-u2f and systemd


def owned_up_to_in_a_probe(
    context: Context, rp_id: str, ids: list[bytes] | None, purpose: Purpose
) -> Recognized | None:
    """Find an id that a silent request may not use, but is told is this key's all the same.

    OpenSSH, pam-u2f and systemd probe with "up": false before they ask for the PIN, and give up at
    an error. So a locked key owns up to its sealed ids, as § 7.2.3 allows.

    systemd 257 enrols a disk with credProtect 3 if the key has a screen, and would not find that
    key without its screen. So its RP ids learn of the ids that credProtect hides, too.
    """
    vault, rp_id_hash = context.vault(), hash_rp_id(rp_id)
    if rp_id in _SYSTEMD_RP_IDS and (hidden := vault.first_hidden(ids or [], rp_id_hash)):
        return Recognized(hidden, ES256)
    if context.store.pin.locked and purpose == Purpose.SIGN_IN and ids is not None:
        return vault.recognize(ids, rp_id_hash)
    return None


# systemd


def require_pin_to_enrol_a_disk(rp_id: str, step: Step) -> None:
    """Refuse a registration without the PIN if it is systemd's, which then asks for the PIN.

    systemd 252 and 254 always send the PIN to open a disk, but at enrolment only if it is demanded.
    The two would get different hmac-secrets, and the disk would never open.
    """
    if rp_id in _SYSTEMD_RP_IDS:
        raise CtapError(Status.PUAT_REQUIRED, "enrolling a disk needs the PIN", step)


def keeps_offering_uv(rp_id: str | bytes | None) -> bool:
    """Tell whether getInfo goes on stating "uv" after the owner has chosen the computer.

    Other clients ask for the PIN only once "uv" is gone. systemd goes on to ask by itself, but
    opens no disk that was enrolled with "uv" unless the key offers that.
    """
    return rp_id in _SYSTEMD_RP_IDS
