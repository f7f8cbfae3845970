"""Whose a connection is, by made-up tables of sockets, so that no test here needs root."""

import errno
import os
import socket
import struct
import sys
from unittest import mock

import pytest

from qey.host.manager import access

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has the tables.")

CLIENT, SERVER = ("127.0.0.1", 40000), ("127.0.0.1", 8000)
OWNER, STRANGER, ROOT = 1000, 1001, 0
ESTABLISHED, TIME_WAIT, LISTENING = "01", "06", "0A"


def field(host, port):
    packed = socket.inet_pton(socket.AF_INET6 if ":" in host else socket.AF_INET, host)
    return "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", packed)) + f":{port:04X}"


def row(user, local=CLIENT[0], remote=SERVER[0], state=ESTABLISHED, ports=(CLIENT[1], SERVER[1])):
    return f"0: {field(local, ports[0])} {field(remote, ports[1])} {state} 0:0 0:0 0 {user} 0 1"


@pytest.fixture
def admits(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: OWNER)
    monkeypatch.delenv("SUDO_UID", raising=False)
    monkeypatch.setattr(access, "_SOCKET_TABLES", [tmp_path / "tcp", tmp_path / "missing"])

    def admits(*rows, client=CLIENT):
        listener = row(OWNER, remote="0.0.0.0", state=LISTENING, ports=(SERVER[1], 0))
        (tmp_path / "tcp").write_text("\n".join(["heading", listener, *rows]))
        return access.is_own_user(client, SERVER)

    return admits


def test_the_owner_and_root_are_admitted(admits):
    assert admits(row(OWNER)) and admits(row(ROOT))
    assert admits(row(OWNER, "::ffff:127.0.0.1", "::ffff:127.0.0.1"))
    assert not admits(row(STRANGER)) and not admits()


def test_the_owners_port_on_another_address_is_not_the_owners(admits):
    assert not admits(row(OWNER), row(STRANGER, "127.0.0.2"), client=("127.0.0.2", CLIENT[1]))
    assert admits(row(OWNER), row(STRANGER, "127.0.0.2"))


@pytest.mark.parametrize("alike", ["1.0.0.127", "fd00::127.0.0.1", "::127.0.0.1"])
def test_an_address_that_only_looks_like_loopback_vouches_for_nobody(admits, alike):
    assert not admits(row(OWNER, alike, alike))


def test_no_second_row_vouches_for_a_stranger(admits):
    assert not admits(row(ROOT, state=TIME_WAIT))
    assert not admits(row(STRANGER), row(OWNER)) and not admits(row(OWNER), row(STRANGER))


@pytest.mark.parametrize(("number", "admitted"), [(errno.EMFILE, False), (errno.ENOENT, True)])
def test_only_a_system_without_tables_goes_unchecked(monkeypatch, number, admitted):
    table = mock.Mock(**{"read_text.side_effect": OSError(number, os.strerror(number))})
    monkeypatch.setattr(access, "_SOCKET_TABLES", [table])
    assert access.is_own_user(CLIENT, SERVER) is admitted
