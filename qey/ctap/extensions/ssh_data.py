"""Reads what an SSH key is asked to sign, so that the owner can be told."""

from qey.device.owner import Action, Approval

_FILE_SIGNATURE = b"SSHSIG"  # OpenSSH's PROTOCOL.sshsig
_USERAUTH_REQUEST = b"\x32"  # RFC 4252 § 7
_MAX_SESSION_ID_SIZE = 64
_MAX_SHOWN = 64


def explain(message: bytes | None, approval: Approval) -> Approval:
    """Add to an approval whether the data is a file's signature or a login, and for what.

    No data is both: "SSHS" as the length of a session id would be over a gigabyte.
    """
    if message is None:
        return approval._replace(notes=("The key cannot see what it signs.",))
    if message.startswith(_FILE_SIGNATURE):
        if namespace := _string(message.removeprefix(_FILE_SIGNATURE))[0]:
            return approval._replace(read=("for", _text(namespace)))
    else:
        session, rest = _string(message)
        if 0 < len(session) <= _MAX_SESSION_ID_SIZE and rest.startswith(_USERAUTH_REQUEST):
            user = _text(_string(rest[1:])[0])
            return approval._replace(action=Action.LOG_IN_WITH_SSH_KEY, read=("user", user))
    return approval._replace(notes=("It is no login and no file signature.",))


def _string(data: bytes) -> tuple[bytes, bytes]:
    """Split off one string in the form of RFC 4251, and return it with what follows.

    Both are empty if it is cut short.
    """
    end = 4 + int.from_bytes(data[:4])
    return (data[4:end], data[end:]) if end <= len(data) else (b"", b"")


def _text(raw: bytes) -> str:
    return raw[:_MAX_SHOWN].decode(errors="replace") + "..." * (len(raw) > _MAX_SHOWN)
