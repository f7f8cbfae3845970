"""Serves one-time codes by YKOATH, the protocol of ykman and of Yubico Authenticator."""

import hmac
import os
from collections.abc import Callable
from enum import IntEnum

from qey.crypto import hmacs
from qey.device.otp import Accounts, NameTaken, NoRoom, NoSuchAccount
from qey.device.owner import Action, Approval
from qey.device.proposal import Proposal
from qey.shared.limits import LONG_TOUCH
from qey.shared.otp import ALGORITHMS, PASSWORD, Account
from qey.smartcard import tlv
from qey.smartcard.apdu import Apdu, Refusal, Sw
from qey.smartcard.context import Context
from qey.storage.contents.records import SealedRecord

_AID = bytes.fromhex("a0000005272101")
_VERSION = bytes([5, 3, 1])  # of the protocol: the first with RENAME
_HOTP, _TOTP = 0x10, 0x20
_REQUIRE_TOUCH = 0x02
_RESET_PARAMETERS = 0xDEAD
_MAX_KEY_SIZE = 64


class Instruction(IntEnum):
    PUT = 0x01
    DELETE = 0x02
    SET_CODE = 0x03
    RESET = 0x04
    RENAME = 0x05
    LIST = 0xA1
    CALCULATE = 0xA2
    VALIDATE = 0xA3
    CALCULATE_ALL = 0xA4


class Tag(IntEnum):
    NAME = 0x71
    NAME_LIST = 0x72
    KEY = 0x73
    CHALLENGE = 0x74
    RESPONSE = 0x75
    TRUNCATED = 0x76
    HOTP = 0x77
    PROPERTY = 0x78
    VERSION = 0x79
    IMF = 0x7A
    ALGORITHM = 0x7B
    TOUCH = 0x7C


class Oath:
    """Answers YKOATH's commands.

    The protocol cannot carry the PIN, so a locked key refuses, and never lists nothing.

    Its own password is a second gate. That is sealed too, and its label has its algorithm and salt.
    """

    def __init__(self) -> None:
        self._challenge = b""
        self._validated = False

    def has_aid(self, aid: bytes) -> bool:
        return aid in (_AID, _AID + b"\x01")

    def select(self, context: Context) -> bytes:
        self._challenge, self._validated = os.urandom(8), False
        settings = Accounts(context.store).settings
        record = settings.get(PASSWORD)
        kind = record.data if record else settings.labels().get(PASSWORD)
        reply = tlv.encode(Tag.VERSION, _VERSION) + tlv.encode(Tag.NAME, _salt(context))
        if kind is None:
            return reply
        return (
            reply
            + tlv.encode(Tag.CHALLENGE, self._challenge)
            + tlv.encode(Tag.ALGORITHM, bytes([kind[0] & 0x0F]))
        )

    def forget(self) -> bool:
        self._challenge, self._validated = b"", False
        return False

    def run(self, context: Context, apdu: Apdu) -> bytes:
        accounts = Accounts(context.store)
        handlers: dict[int, Callable[[Context, Accounts, Apdu], bytes]] = {
            Instruction.PUT: _put,
            Instruction.DELETE: _delete,
            Instruction.RENAME: _rename,
            Instruction.LIST: _list,
            Instruction.CALCULATE: _calculate,
            Instruction.CALCULATE_ALL: _calculate_all,
            Instruction.VALIDATE: self._validate,
            Instruction.SET_CODE: self._set_code,
        }
        if apdu.ins == Instruction.RESET:
            return _reset(context, accounts, apdu)
        if apdu.ins not in handlers:
            raise Refusal(Sw.INSTRUCTION_NOT_SUPPORTED)
        context.unlock()
        if apdu.ins != Instruction.VALIDATE and accounts.has_password and not self._validated:
            raise Refusal(Sw.SECURITY_STATUS_NOT_SATISFIED)
        try:
            return handlers[apdu.ins](context, accounts, apdu)
        except (NoSuchAccount, NameTaken):
            raise Refusal(Sw.NO_SUCH_OBJECT) from None
        except NoRoom:
            raise Refusal(Sw.NO_SPACE) from None

    def _validate(self, context: Context, accounts: Accounts, apdu: Apdu) -> bytes:
        """Check the client's proof of the password, and give the key's own.

        Each SELECT allows one attempt.
        """
        members, challenge = tlv.Members(apdu.data), self._challenge
        self.forget()
        if (record := accounts.settings.get(PASSWORD)) is None:
            raise Refusal(Sw.NO_SUCH_OBJECT)
        if not (challenge and _proves(record.data, challenge, members[Tag.RESPONSE])):
            raise Refusal(Sw.WRONG_DATA)
        proof = _mac(record.data, members[Tag.CHALLENGE])
        self._validated = True
        return tlv.encode(Tag.RESPONSE, proof)

    def _set_code(self, context: Context, accounts: Accounts, apdu: Apdu) -> bytes:
        """Set or remove YKOATH's password.

        It takes a touch, or any program could shut the owner's clients out.
        """
        members = tlv.Members(apdu.data)
        key = members.get(Tag.KEY, b"")
        if key and not 1 < len(key) <= 1 + _MAX_KEY_SIZE:
            raise Refusal(Sw.WRONG_DATA)
        if key and not _proves(key, members[Tag.CHALLENGE], members[Tag.RESPONSE]):
            raise Refusal(Sw.NO_SUCH_OBJECT)
        note = "Set it." if key else "Remove it."
        context.approve(Approval(Action.SET_ACCOUNTS_PASSWORD, notes=(note,)))
        if key:
            label = bytes([key[0] & 0x0F]) + _salt(context)
            accounts.settings.put(SealedRecord(PASSWORD, "password of the codes", key, label=label))
        else:
            accounts.settings.delete(PASSWORD)
        self._validated = True
        return b""


def _salt(context: Context) -> bytes:
    """Return the salt of YKOATH's password.

    A password keeps the one that it was set with, though an empty key's changes.
    """
    label = Accounts(context.store).settings.labels().get(PASSWORD)
    return label[1:] if label else context.store.serial


def _mac(key: bytes, challenge: bytes) -> bytes:
    return hmacs.digest(_algorithm(key[0]), key[1:], challenge)


def _proves(key: bytes, challenge: bytes, response: bytes) -> bool:
    return hmac.compare_digest(_mac(key, challenge), response)


def _algorithm(kind: int) -> str:
    if not 1 <= kind & 0x0F <= len(ALGORITHMS):
        raise Refusal(Sw.WRONG_DATA)
    return ALGORITHMS[(kind & 0x0F) - 1]


def _id(name: bytes) -> str:
    try:
        return name.decode()
    except UnicodeDecodeError:
        raise Refusal(Sw.WRONG_DATA) from None


def _checked(account: Account) -> Account:
    if account.flaw():
        raise Refusal(Sw.WRONG_DATA)
    return account


def _destroy(context: Context, proposal: Proposal[None]) -> None:
    """Carry out what loses a secret. YKOATH cannot carry the PIN, so that takes a long touch."""
    approval = proposal.approval and proposal.approval._replace(hold=LONG_TOUCH)
    context.carry_out(proposal._replace(approval=approval))


def _put(context: Context, accounts: Accounts, apdu: Apdu) -> bytes:
    members = tlv.Members(apdu.data, bare=Tag.PROPERTY)
    key, properties = members[Tag.KEY], int.from_bytes(members.get(Tag.PROPERTY, b""))
    if len(key) < 2 or key[0] & 0xF0 not in (_HOTP, _TOTP) or properties & ~_REQUIRE_TOUCH:
        raise Refusal(Sw.WRONG_DATA)
    account = Account(
        id=_id(members[Tag.NAME]),
        secret=key[2:],
        is_hotp=key[0] & 0xF0 == _HOTP,
        algorithm=_algorithm(key[0]),
        digits=key[1],
        touch=bool(properties),
        counter=int.from_bytes(members.get(Tag.IMF, b"")),
    )
    _destroy(context, accounts.put(_checked(account)))
    return b""


def _delete(context: Context, accounts: Accounts, apdu: Apdu) -> bytes:
    _destroy(context, accounts.delete(_id(tlv.Members(apdu.data)[Tag.NAME])))
    return b""


def _rename(context: Context, accounts: Accounts, apdu: Apdu) -> bytes:
    names = list(tlv.parse(apdu.data))
    if [tag for tag, _ in names] != [Tag.NAME, Tag.NAME]:
        raise Refusal(Sw.WRONG_DATA)
    old, new = (_id(name) for _, name in names)
    context.carry_out(accounts.rename(old, _checked(accounts.get(old)._replace(id=new)).id))
    return b""


def _reset(context: Context, accounts: Accounts, apdu: Apdu) -> bytes:
    if apdu.parameters != _RESET_PARAMETERS:
        raise Refusal(Sw.WRONG_PARAMETERS)
    _destroy(context, accounts.erase())
    return b""


def _list(context: Context, accounts: Accounts, apdu: Apdu) -> bytes:
    def entry(account: Account) -> bytes:
        kind = (_HOTP if account.is_hotp else _TOTP) | ALGORITHMS.index(account.algorithm) + 1
        return tlv.encode(Tag.NAME_LIST, bytes([kind]) + account.id.encode())

    return b"".join(entry(account) for account, _ in accounts)


def _calculate(context: Context, accounts: Accounts, apdu: Apdu) -> bytes:
    members = tlv.Members(apdu.data)
    account = accounts.get(_id(members[Tag.NAME]))
    return _otp(
        context, accounts, account, b"" if account.is_hotp else members[Tag.CHALLENGE], apdu
    )


def _calculate_all(context: Context, accounts: Accounts, apdu: Apdu) -> bytes:
    """List every account, with its code where it can.

    It moves no counter, and gives no code that needs a touch.
    """
    challenge = tlv.Members(apdu.data)[Tag.CHALLENGE]

    def code(account: Account) -> bytes:
        if account.is_hotp or account.touch:
            return tlv.encode(Tag.HOTP if account.is_hotp else Tag.TOUCH, bytes([account.digits]))
        return _otp(context, accounts, account, challenge, apdu)

    return b"".join(tlv.encode(Tag.NAME, each.id.encode()) + code(each) for each, _ in accounts)


def _otp(
    context: Context, accounts: Accounts, account: Account, challenge: bytes, apdu: Apdu
) -> bytes:
    mac, digits = (
        context.carry_out(accounts.mac(account, lambda: challenge)),
        bytes([account.digits]),
    )
    if apdu.p2:
        return tlv.encode(Tag.TRUNCATED, digits + hmacs.truncated(mac).to_bytes(4))
    return tlv.encode(Tag.RESPONSE, digits + mac)
