import itertools
import shutil
import sys
from collections import defaultdict

from tests.lab.bench.commands import python, tables
from tools.targets import commands, responder
from tools.targets.client import Answer, Client, registration
from tools.targets.launch import launch
from tools.targets.result import Result
from tools.targets.round_trips import usual_reports


def test_prints_every_target_beside_its_limit(tmp_path):
    briefly = ("--rounds", 2, "--passkeys", 500, "--things", 100)
    result = python("-m", "tools.targets", *briefly, "--directory", tmp_path)
    assert result.stdout, result.stderr
    assert list(tmp_path.iterdir()) == []

    rows, costs = tables(result.stdout)
    limited = {row["Target"]: row for row in rows if row["At most"]}
    assert {name: float(row["At most"]) for name, row in limited.items()} == {
        "ES256 sign-in on cryptography / bare responder": 3.0,
        "ES256 registration on cryptography / bare responder": 3.0,
        "ML-DSA-44 sign-in on cryptography / bare responder": 2.0,
        "ML-DSA-44 registration on cryptography / bare responder": 2.0,
        "ML-DSA-65 sign-in on cryptography / bare responder": 2.0,
        "ML-DSA-65 registration on cryptography / bare responder": 2.0,
        "Start-up on cryptography / imports alone": 3.0,
        "Start-up, 500 passkeys / 5": 1.3,
        "Sign-in by credential id, 500 passkeys / 5": 1.2,
        "Sign-in by site alone, 500 passkeys / 5": 1.2,
        "Listing, per passkey, 500 passkeys / 5": 1.5,
        "Resident MiB with 500 passkeys": 60,
        "Decryptions up to the first assertion, 50 accounts": 49,
        "Listing one site, per account, 50 / 5": 1.5,
        "A one-time code, 1,000 accounts / 10": 1.5,
        "Backup in file mode, per passkey, 500 / 50": 1.5,
        "Backup in file mode, MiB above usual at 500": 64,
        "Restore in file mode, per passkey, 500 / 50": 1.5,
        "Restore in file mode, MiB above usual at 500": 64,
        "Backup in pin mode, per passkey, 500 / 50": 1.5,
        "Backup in pin mode, MiB above usual at 500": 64,
        "Restore in pin mode, per passkey, 500 / 50": 1.5,
        "Restore in pin mode, MiB above usual at 500": 64,
        "Syncs for non-discoverable registrations after the first": 0,
        "Syncs for sign-ins": 0,
        "Idle wake-ups per second": 5,
        "Idle CPU, per cent": 1,
        "Reports for each passkey in a listing": 3,
        "Reports for each passkey in a backup": 4,
    }
    verdicts = {name: row["Holds"] for name, row in limited.items()}
    assert result.returncode == (0 if set(verdicts.values()) == {"yes"} else 1)

    # Counts do not depend on the machine's speed.
    assert verdicts["Decryptions up to the first assertion, 50 accounts"] == "yes"
    syncs = {verdict for name, verdict in verdicts.items() if name.startswith("Syncs")}
    assert syncs == {"yes" if shutil.which("strace") else "not measured"}
    assert verdicts["Reports for each passkey in a listing"] == "yes"
    assert verdicts["Reports for each passkey in a backup"] == "yes"
    reports = {row["Command"]: int(row["Reports"].replace(",", "")) for row in costs}
    assert 0 < reports["info"] < reports["otp code PART"] < reports["passkeys list --json"]
    assert reports["backup"] < reports["otp add NAME"]


def test_a_look_up_that_grows_with_the_store_misses_its_target():
    def costing(reports):
        backup = {"backup": commands.Cost(10, 0.0, None, None)}
        return defaultdict(lambda: commands.Cost(reports, 0.0, None, None), backup)

    for reports, passes in (50, True), (500, False):
        results = list(commands.look_up_targets({100: costing(50), 1000: costing(reports)}))
        assert [each.passes for each in results] == [passes] * 5


def test_the_responder_takes_and_gives_as_many_reports_as_it_is_told():
    with (
        launch(sys.executable, responder.__file__, "ML-DSA-44", "2", "67") as bare,
        Client(bare.port, allocate_channel=False) as client,
    ):
        answers = [client.ask(registration("ML-DSA-44")) for _ in range(2)]
    assert [(each.request_reports, each.reply_reports) for each in answers] == [(2, 67)] * 2


def test_a_target_passes_only_if_measured_and_within_its_limit():
    assert Result("at the limit", 1.3, 1.3, "").passes
    assert Result("no limit", 9.0, None, "").passes
    assert not Result("over", 1.301, 1.3, "").passes
    assert not Result("unmeasured", None, 1.3, "").passes


def test_one_long_signature_does_not_lengthen_the_bare_responders_reply():
    answers = (Answer(0.0, 2, reports, b"") for reports in itertools.cycle([6, 5, 5, 5]))
    assert usual_reports(lambda: next(answers)) == (2, 5)
