"""Keys on which each subcommand of the table can succeed, and a valid request for each."""

import contextlib
import shutil

from qey.shared import envelope
from qey.shared.kinds import SSH
from qey.shared.limits import hash_pin
from qey.shared.modes import FILE
from qey.shared.modes import PIN as PIN_MODE
from qey.shared.otp import Account
from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor import messages as m
from qey.shared.vendor import table
from qey.shared.vendor.listings import ListKeys, ListPasskeys
from tests.support import vendor
from tests.support.rig import PIN, CoreRig
from tests.support.vendor import NEW_PIN, NOW

CODE = RecoveryCode(b"c" * 20)
REFRESH_SECRET = b"r" * 32


class Screen:
    """A display whose owner has the code and the PIN, and agrees to everything."""

    def enter_recovery_code(self, name, purpose):
        return CODE

    def choose_recovery_code(self, *, existing):
        return CODE

    def enter_first_pin(self, min_length, *, optional):
        return NEW_PIN

    def agree(self, *question):
        return None

    protect = change_pin = tell = agree


class Stores:
    """An "empty" store, an "open" one with no PIN, and a "used" one, whose twin made ``file``.

    The used one has the twin's challenge secret aside, and ``file`` has a passkey that it lacks.
    """

    def __init__(self, directory):
        self._directory = directory
        self._made("empty").close()
        with contextlib.ExitStack() as opened:
            no_pin, used, twin = (
                opened.enter_context(contextlib.closing(self._made(name)))
                for name in ("open", "used", "twin")
            )
            used.pin.set_pin(PIN)
            for key in no_pin, used:
                key.passkey()
                vendor.call(key, table.ADD_ACCOUNTS, [Account("bank", b"secret")], False)
            vendor.restore(twin, vendor.backup(used), CODE, pin=PIN)
            twin.token()
            for key in no_pin, used, twin:
                vendor.call(key, table.ADD_CHALLENGE, 1, None, False)
            vendor.update(used, vendor.backup(twin))
            [self._aside] = vendor.call(used, table.LIST_ASIDE).keys
            for key in no_pin, used:
                vendor.backup(key, refresh_secret=REFRESH_SECRET)
            twin.passkey()
            self.file = vendor.backup(twin)

    def _made(self, name):
        return CoreRig(self._directory / name, recovery=CODE.recipient())

    def key(self, name, **more):
        """With a copy of that store."""
        working = self._directory / "working"
        shutil.rmtree(working, ignore_errors=True)
        shutil.copytree(self._directory / name, working)
        return contextlib.closing(CoreRig(working, **{"recovery": CODE.recipient(), **more}))

    def lead_up_to(self, key, row, token):
        """Send the request that must come before this one on its channel, if there is one."""
        if row is table.CARRY_OUT_UPDATE and token:
            vendor.call(key, table.PLAN_UPDATE, *self.request(table.PLAN_UPDATE), token=token)

    def request(self, row):
        update = m.PlanUpdate([self.file], m.Consent())
        requests = {
            table.NEEDS_REPLUG: m.Bytes(CODE.recipient().name),
            table.SET_UP: m.SetUp(FILE, CODE, NEW_PIN),
            table.SET_UP_ON_KEY: m.SetUpOnKey(FILE, False),
            table.PROTECT: m.Protect(PIN_MODE, False, hash_pin(PIN), NEW_PIN),
            table.PROTECT_ON_KEY: m.ProtectOnKey(PIN_MODE, False),
            table.RESET_PIN: m.ResetPin(self.file, CODE, NEW_PIN),
            table.RESET_PIN_ON_KEY: m.Bytes(self.file),
            table.BACK_UP: m.BackUp(NOW),
            table.REFRESH_BACKUP: m.Refresh(NOW, REFRESH_SECRET),
            table.BACKUP_SAVED: m.BackupSaved(b"key.backup"),
            table.RENAME_KEY: m.RenameKey("travel"),
            table.CHECK_ON_KEY: m.Files([self.file]),
            table.RESTORE: vendor.restoring(self.file, CODE),
            table.RESTORE_ON_KEY: m.Filling([self.file], NOW),
            table.IS_PAIRED: m.Bytes(self.file[: envelope.HEAD_SIZE]),
            table.PLAN_UPDATE: update,
            table.PLAN_WITH_CODE: m.PlanWithCode(update, CODE),
            table.PLAN_ON_KEY: update,
            table.CARRY_OUT_UPDATE: m.CarryOutUpdate([], NOW),
            table.CHOOSE_KEY: m.Bytes(self._aside.id),
            table.ADD_ACCOUNTS: m.AddAccounts([Account("shop", b"another")], False),
            table.FIND_ACCOUNTS: m.FindAccounts("ban"),
            table.LIST_PASSKEYS: ListPasskeys(),
            table.LIST_KEYS: ListKeys(SSH.number),
            table.GET_OTP: m.GetOtp("bank", NOW * 1000),
            table.RENAME_ACCOUNT: m.RenameAccount("bank", "savings"),
            table.DELETE_ACCOUNT: m.DeleteAccount("bank"),
            table.ADD_CHALLENGE: m.PutChallenge(2, None, False),
            table.REPLACE_CHALLENGE: m.PutChallenge(1, bytes(20), False),
            table.DELETE_CHALLENGE: m.DeleteChallenge(1),
            table.SWITCH_SMART_CARD: m.SwitchSmartCard(False),
            table.LET_TOUCH_LAST: m.LetTouchLast(60, None),
        }
        return m.Nothing() if row.request is m.Nothing else requests[row]


def holdings(key):
    """All that a request could change, whether the key is locked or not."""
    record = key.store._files.vital.record
    return record._replace(pin_retries=0), key.store.credentials.vault().revision()
