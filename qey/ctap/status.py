"""Lists the status codes (§ 8.2), and defines how a command refuses."""

from enum import IntEnum


class Status(IntEnum):
    OK = 0x00
    INVALID_COMMAND = 0x01
    INVALID_PARAMETER = 0x02
    INVALID_LENGTH = 0x03
    INVALID_SEQ = 0x04
    CBOR_UNEXPECTED_TYPE = 0x11
    INVALID_CBOR = 0x12
    MISSING_PARAMETER = 0x14
    LARGE_BLOB_STORAGE_FULL = 0x18
    CREDENTIAL_EXCLUDED = 0x19
    UNSUPPORTED_ALGORITHM = 0x26
    OPERATION_DENIED = 0x27
    KEY_STORE_FULL = 0x28
    UNSUPPORTED_OPTION = 0x2B
    INVALID_OPTION = 0x2C
    KEEPALIVE_CANCEL = 0x2D
    NO_CREDENTIALS = 0x2E
    USER_ACTION_TIMEOUT = 0x2F
    NOT_ALLOWED = 0x30
    PIN_INVALID = 0x31
    PIN_BLOCKED = 0x32
    PIN_AUTH_INVALID = 0x33
    PIN_AUTH_BLOCKED = 0x34
    PIN_NOT_SET = 0x35
    PUAT_REQUIRED = 0x36
    PIN_POLICY_VIOLATION = 0x37
    REQUEST_TOO_LARGE = 0x39
    UV_BLOCKED = 0x3C
    INTEGRITY_FAILURE = 0x3D
    INVALID_SUBCOMMAND = 0x3E
    UNAUTHORIZED_PERMISSION = 0x40
    OTHER = 0x7F


class Step:
    """Names a place in the specification: ``Step("6.1.2")(5, 3)`` is § 6.1.2, step 5.3.

    It is a whole section where the specification numbers no steps.
    """

    def __init__(self, section: str, numbers: tuple[int, ...] = ()) -> None:
        self.section = section
        self.numbers = numbers

    def __call__(self, *numbers: int) -> "Step":
        return Step(self.section, self.numbers + numbers)

    def __str__(self) -> str:
        number = ".".join(map(str, self.numbers))
        return f"§ {self.section}, step {number}" if number else f"§ {self.section}"


STATEFUL_COMMANDS = Step("6")
MESSAGE_ENCODING, COMMAND_CODES, STATUS_CODES = Step("8"), Step("8.1"), Step("8.2")


class Refusal(Exception):
    """Ends a request. The host gets the status alone, and the trace shows the rest.

    A reason is fixed text, so that it can hold no secret and no name.
    """

    def __init__(self, status: IntEnum, reason: str, step: Step) -> None:
        super().__init__(f"{status.name}: {reason} ({step})")
        self.status = status


class CtapError(Refusal):
    """Refuses a request of CTAP2, with a ``Status`` or with one of Qey's own statuses."""
