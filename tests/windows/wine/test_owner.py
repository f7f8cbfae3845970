"""What an owner does with the zip."""

import contextlib
import json
import os
import re
import shutil
import types
import urllib.request

import pytest

from qey.host.client.connection import open_udp
from qey.shared.recovery_code import RecoveryCode
from tests.host.card.test_card import BOOT
from tests.host.card.test_upgrade import software
from tests.host.otp.samples import LINKS, picture
from tests.host.support import PIN, add_passkey
from tests.support.commands import snapshot
from tests.support.upgrades import signer_file, zipped

AGE = os.environ["QEY_AGE"]
LETTER = bytes(range(256)) + b"\r\n\x1a"  # all that a pipe in text mode would spoil


@pytest.fixture
def card(computer):
    card = shutil.copytree(BOOT, computer.home / "card")
    for name, content in (software("1.2.0") | signer_file()).items():
        (card / name).write_bytes(content)
    return card


@pytest.mark.parametrize("protect", ["file", "pin"])
def test_from_a_new_card_to_a_file_decrypted_by_its_replacement(computer, card, protect):
    qey, home = computer.qey, computer.home
    code = qey("card", "setup", "card", typed=[protect, "new"]).output().strip()
    settings = ("--config", "card\\qey.toml")
    (home / "letter").write_bytes(LETTER)

    with computer.key("first", *settings) as port, contextlib.closing(open_udp(port)) as device:
        qey("pin", "set", typed=[PIN]).output()
        add_passkey(types.SimpleNamespace(connect=lambda: device), "example.org", "ada", "Ada", -48)
        qey("passkeys", "rename", "example.org", "--name", "Łucja 钥", typed=[PIN]).output()
        assert "\\u0141ucja \\u94a5" in qey("passkeys", "list", typed=[PIN]).output()
        qey("age", "new", "files", "-o", "files.txt", typed=[PIN]).output()
        assert "\\u94a5.backup" in qey("backup", "钥.backup", typed=[PIN]).output()
        listed = qey("passkeys", "list", "--json", typed=[PIN]).json()

    recipient = re.search(r"age1pq1\w+", (home / "files.txt").read_text())[0]
    computer.run(AGE, "-r", recipient, "-o", "plain.age", "letter").output()
    computer.run(AGE, "-e", "-i", "files.txt", "-o", "plugin.age", "letter").output()

    with computer.key("second", *settings):
        assert computer.run(AGE, "-d", "-i", "files.txt", "plain.age").status == 1
        assert "Restored" in qey("restore", "钥.backup", typed=[code, PIN]).output()
        assert qey("passkeys", "list", "--json", typed=[PIN]).json() == listed
        for name in "plain", "plugin":
            decrypt = ("-d", "-i", "files.txt", "-o", name, f"{name}.age")
            answers = [("PIN", PIN)] if protect == "pin" else []
            assert computer.at_console(AGE, *decrypt, answers=answers) == 0
            assert (home / name).read_bytes() == LETTER


def test_an_upgrade_is_whole_or_absent_whichever_file_is_held_open(computer, card):
    letter = f"{os.environ['WINEPREFIX']}/dosdevices/e:"
    os.symlink(card, letter)
    RecoveryCode.parse(computer.qey("card", "setup", "E:", typed=["", "new"]).output())
    zipped(computer.home / "new.zip", software("2.0"))
    before = snapshot(card)
    for name in "qey-system.img", "qey-checksums.txt":
        holds = f"file = open('E:/{name}'); print(flush=True); input()"
        with computer.started("python/python.exe", "-c", holds) as other:
            other.stdout.readline()
            assert f"{name} cannot be" in computer.qey("card", "upgrade", "E:", "new.zip").refusal()
            other.communicate(b"\n")
        assert snapshot(card) == before
    assert "now holds Qey 2.0" in computer.qey("card", "upgrade", "E:", "new.zip").output()
    assert snapshot(card) == before | software("2.0")


def test_a_pin_beyond_ascii_is_right_or_costs_no_try(computer):
    qey, pin = computer.qey, "café 钥匙 noir"
    with computer.key("key"):
        assert "may have altered" in qey("pin", "set", typed=[pin]).refusal()
        qey("pin", "set", typed=[pin], encoding="utf-8-sig").output()
        assert "may have altered" in qey("passkeys", "list", typed=[pin]).refusal()
        echoed = computer.run("cmd", "/c", f"echo {pin}|qey passkeys list")
        assert "may have altered" in echoed.refusal()
        assert qey("info", "--json").json()["pin_retries"] == 8
        assert computer.at_console("qey.exe", "passkeys", "list", answers=[("PIN:", pin)]) == 0


@pytest.mark.parametrize("words", [("backup", "new.backup"), ("doctor",)])
def test_a_command_that_names_no_store_looks_for_a_key(computer, words):
    assert "No Qey was found" in computer.qey(*words).refusal()


def test_the_demo(computer):
    assert "verified every attestation" in computer.qey("demo").output()


def test_the_site(computer):
    with computer.started("qey.exe", "rp", "--port", "0") as site:
        address = re.search(rb"http://\S+", site.stdout.readline())[0].decode()
        with urllib.request.urlopen(f"{address}/static/page.js") as script:
            assert script.headers.get_content_type() == "text/javascript"
        with urllib.request.urlopen(address) as page:
            assert b"ML-DSA-44" in page.read()


def test_the_manager_serves_its_page_and_reads_a_qr_code(computer):
    with computer.key("key"), computer.started("qey-manager.exe", "--no-browser") as manager:
        origin, _, secret = manager.stdout.readline().decode().strip().partition("/#")
        with urllib.request.urlopen(f"{origin}/static/page.js") as script:
            assert script.headers.get_content_type() == "text/javascript"
        with urllib.request.urlopen(origin) as page:
            assert b"<title>Qey</title>" in page.read()
        headers = {"Origin": origin, "Qey-Page": secret[:32]}
        with urllib.request.urlopen(
            urllib.request.Request(f"{origin}/api/look", b"", headers)
        ) as look:
            assert json.load(look)["empty"] is True
        (computer.home / "code.png").write_bytes(picture(LINKS[2]))
        computer.qey("otp", "import", "--allow-weaker", "code.png").output()
        assert computer.qey("otp", "code", "VPN").output() == "162583\n"


def test_the_zips_openssl_shakes_hands_by_every_key_exchange(computer):
    said = computer.qey("bench", "tls", "--count", "1").output()
    assert said.count("| DHE") == 3 and "does not offer" not in said
