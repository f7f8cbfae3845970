"""What a site's suite asks of the key beyond a ceremony: flags, threads, and being killed."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from fido2.ctap2 import Ctap2
from webauthn.helpers.exceptions import InvalidAuthenticationResponse

from qey.errors import QeyError
from qey.host.client import emulator
from qey.testing import EmulatedKey
from tests.testing.test_emulated_key import creation, refusal, register, request, sign_in
from tests.usb.system import wait_for

HANGS = """
from qey.testing import EmulatedKey
with EmulatedKey() as key:
    key.replug()
    print(key.port, flush=True)
    input()
"""


@pytest.mark.parametrize("protect", ["file", "pin"])
def test_a_site_sees_the_backup_flags_under_the_signature(protect):
    def seen(result):
        return result.credential_device_type, result.credential_backed_up

    with EmulatedKey(protect=protect) as key:
        assert seen(register(key, creation())[1]) == ("single_device", False)
        key.set_backup_flags(eligible=True, state=False)
        credential, registered = register(key, creation(attestation="direct"))
        assert seen(registered) == ("multi_device", False)

        key.set_backup_flags(eligible=True, state=True)
        key.replug()
        assert seen(sign_in(key, request(credential), registered)) == ("multi_device", True)

        key.set_backup_flags(eligible=False, state=True)
        with pytest.raises(InvalidAuthenticationResponse, match="backup flags"):
            sign_in(key, request(credential), registered)


def test_threads_share_one_key():
    def visit(number):
        credential, registered = register(key, creation(f"user {number}"))
        assert "not touched" in refusal(key.get, request(credential), touch=False).reason
        assert Ctap2(device).info.options["clientPin"]
        verified = sign_in(key, request(credential, userVerification="required"), registered)
        return verified.credential_id == registered.credential_id

    with EmulatedKey(pin="1234") as key, ThreadPoolExecutor(8) as threads:
        device = key.device
        assert all(threads.map(visit, range(8)))
        assert all(threads.map(lambda n: key.replug() or register(key, creation()), range(3)))


def test_nothing_takes_the_port_of_a_key_that_is_unplugged(monkeypatch):
    with emulator.Emulator(None) as key, socket.socket(type=socket.SOCK_DGRAM) as any_client:
        key.unplug()
        any_client.bind(("127.0.0.1", 0))
        assert any_client.getsockname()[1] not in emulator._PORTS
        monkeypatch.setattr(emulator, "_PORTS", [key.port])
        with pytest.raises(QeyError, match="no port"), emulator.Emulator(None):
            pass
        key.plug_in()


def test_a_killed_run_leaves_no_key_and_no_file(tmp_path):
    def is_free():
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                return False
        return True

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    variables = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", HANGS], env=variables, **pipes) as run:
        port = int(run.stdout.readline())
        assert not is_free() and any(tmp_path.iterdir())
        run.kill()
    wait_for(is_free)
    assert not any(tmp_path.iterdir())
