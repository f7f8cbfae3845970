import csv
import datetime
import math
import statistics
import unicodedata

import cryptography
import pytest
from fido2.ctap2 import ClientPin, Config, Ctap2

from qey.host.client.emulator import Emulator
from tests.lab.bench.commands import bench, csv_rows, json_rows, refusal, tables

PIN = "correct horse"
BRIEFLY = ("--count", 2, "--registrations", 2)
ES256_ONLY = ("--algorithm", "ES256", *BRIEFLY)
ML_DSA_SIZES = {"ML-DSA-44": (1312, 2420), "ML-DSA-65": (1952, 3309), "ML-DSA-87": (2592, 4627)}


@pytest.fixture
def key(tmp_path):
    with Emulator(tmp_path / "key") as emulator:
        yield emulator


def room(key):
    return Ctap2(key.connect()).info.remaining_disc_creds


def reports_for(size):
    return 1 + math.ceil((size - 57) / 59)


def test_measures_every_listed_algorithm_and_leaves_no_passkey(key, tmp_path):
    before = room(key)
    files = {kind: tmp_path / f"device.{kind}" for kind in ("json", "csv", "png")}
    outputs = ("--json", files["json"], "--csv", files["csv"], "--chart", files["png"])
    result = bench("device", "--udp", key.port, *BRIEFLY, *outputs)
    assert result.returncode == 0, result.stderr
    assert room(key) == before

    rows = json_rows(files["json"])
    listed = len(Ctap2(key.connect()).info.algorithms)
    assert len(rows) == 2 * listed
    assert f"Touches needed: {2 * listed}," in result.stderr
    for row in rows:
        assert row["samples"] == 2
        assert 0 < row["median_ms"] <= row["p95_ms"]
        assert (row["touch_error_ms"] == 0) == (row["operation"] == "sign-in")
        assert row["request_reports"] == reports_for(row["request_bytes"])
        assert row["reply_reports"] == reports_for(row["reply_bytes"])
        assert row["usb_floor_ms"] == row["request_reports"] + row["reply_reports"]
        assert row["usb_floor_two_polls_ms"] == row["usb_floor_ms"] + row["reply_reports"]
        assert row["p5_ms"] <= row["mean_ms"] <= row["p95_ms"]

    found = {(row["algorithm"], row["operation"]): row for row in rows}
    for algorithm, (public_key, signature) in ML_DSA_SIZES.items():
        assert 0 < found[algorithm, "sign-in"]["reply_bytes"] - signature < 200
        assert 0 < found[algorithm, "registration"]["reply_bytes"] - signature - public_key < 200
    assert found["ML-DSA-44", "sign-in"]["paper_ms"] == 17.8
    assert found["ML-DSA-87", "sign-in"]["paper_ms"] is None

    [printed] = tables(result.stdout)
    assert [(row["Algorithm"], row["Operation"]) for row in printed] == list(found)
    assert "Paper (other hardware)" in printed[0]
    assert "not like for like" in result.stdout
    with files["csv"].open(newline="") as file:
        as_text = [{k: "" if v is None else str(v) for k, v in row.items()} for row in rows]
        assert list(csv.DictReader(file)) == as_text
    assert files["png"].read_bytes().startswith(b"\x89PNG")


def test_asks_for_the_pin_only_if_the_key_needs_it(key):
    client_pin = ClientPin(Ctap2(key.connect()))
    client_pin.set_pin(PIN)
    assert bench("device", "--udp", key.port, *ES256_ONLY).returncode == 0

    token = client_pin.get_pin_token(PIN, ClientPin.PERMISSION.AUTHENTICATOR_CFG)
    Config(client_pin.ctap, client_pin.protocol, token).toggle_always_uv()
    assert "No PIN was given" in refusal(bench("device", "--udp", key.port, *ES256_ONLY))

    wrong = bench("device", "--udp", key.port, *ES256_ONLY, typed="not the PIN\n")
    assert "Wrong PIN; 7 tries left" in refusal(wrong)
    assert client_pin.get_pin_retries()[0] == 7

    before = room(key)
    right = bench("device", "--udp", key.port, *ES256_ONLY, typed=f"{PIN}\n")
    assert right.returncode == 0, right.stderr
    assert [row["Runs"] for row in tables(right.stdout)[0]] == ["2", "2"]
    assert room(key) == before


def test_a_pin_typed_in_decomposed_form_burns_no_retry(tmp_path):
    pin = unicodedata.normalize("NFC", "crème brûlée, déjà")
    with Emulator(tmp_path / "key", "--protect", "pin") as key:
        ClientPin(Ctap2(key.connect())).set_pin(pin)
        key.replug()
        typed = unicodedata.normalize("NFD", f"{pin}\n")
        result = bench("device", "--udp", key.port, *ES256_ONLY, typed=typed)
        assert result.returncode == 0, result.stderr
        assert ClientPin(Ctap2(key.connect())).get_pin_retries()[0] == 8


def test_writes_the_samples_behind_each_row(key, tmp_path):
    outputs = ("--json", tmp_path / "rows.json", "--samples", tmp_path / "samples.csv")
    counts = ("--count", 21, "--registrations", 1)
    result = bench("device", "--udp", key.port, "--algorithm", "ML-DSA-44", *counts, *outputs)
    assert result.returncode == 0, result.stderr
    sign_in, registration = json_rows(tmp_path / "rows.json")
    *signed, registered = csv_rows(tmp_path / "samples.csv")

    times = sorted(float(sample["ms"]) for sample in signed)
    assert len(times) == 21
    assert [sign_in[f"{name}_ms"] for name in ("p5", "median", "p95")] == times[1:20:9]
    assert sign_in["stdev_ms"] == pytest.approx(statistics.stdev(times))
    assert (float(registered["ms"]), None) == (registration["mean_ms"], registration["stdev_ms"])
    for row in (sign_in, registered):
        assert f"cryptography {cryptography.__version__}" in row["machine"]
        assert f"{row['machine']}, {datetime.date.fromisoformat(row['date'])}." in result.stdout


def test_says_so_when_no_touch_comes(tmp_path):
    settings = tmp_path / "qey.toml"
    settings.write_text("touch_timeout = 1")
    with Emulator(tmp_path / "key", "--config", str(settings), presence="never") as key:
        assert "not touched in time" in refusal(bench("device", "--udp", key.port, *ES256_ONLY))
