"""The guided comparison, and its chart."""

import re

import pytest

from tests.usb.system import wait_for

FOUR = ["ES256", "ML-DSA-44", "ML-DSA-65", "ML-DSA-87"]
EMPTY = ["", "", "", ""]


def test_one_press_compares_four_algorithms_and_leaves_no_passkey(visitor):
    assert visitor.chart() == dict.fromkeys(FOUR, EMPTY)
    assert visitor.press("compare").startswith("Compared 4 algorithms.")
    chart = visitor.chart()
    assert list(chart) == FOUR
    assert chart["ES256"][0] == "64 B"
    assert chart["ML-DSA-44"][:2] == ["1,312 B", "2,420 B"]
    assert chart["ML-DSA-65"][:2] == ["1,952 B", "3,309 B"]
    assert chart["ML-DSA-87"][:2] == ["2,592 B", "4,627 B"]
    assert all(re.fullmatch(r"[\d,.]+ m?s", time) for row in chart.values() for time in row[2:])
    *_, public_key, signature, _, _ = visitor.bars()
    assert public_key / signature == pytest.approx(2592 / 4627, abs=0.01)
    assert visitor.passkeys() == []


def test_a_reload_keeps_the_chart_and_the_ticks(visitor):
    for box in "alg-ML-DSA-65", "alg-EdDSA", "pin":
        visitor.click(box)
    visitor.press("compare")
    before = visitor.chart(), visitor.bars(), visitor.ticks()
    assert list(visitor.chart()) == ["ES256", "EdDSA", "ML-DSA-44", "ML-DSA-87"]
    visitor.reload()
    assert (visitor.chart(), visitor.bars(), visitor.ticks()) == before

    visitor.press("clear")
    visitor.reload()
    assert list(visitor.chart().values()) == [EMPTY] * 4


def test_it_names_each_step_and_goes_on_where_it_stopped(visitor):
    visitor.plug_in(protocol="u2f", hasResidentKey=False, hasUserVerification=False)
    assert "the key cannot do ML-DSA-44" in visitor.press("compare", "error")
    first = visitor.chart()["ES256"]
    assert all(first)
    assert visitor.chart()["ML-DSA-44"] == EMPTY
    assert visitor.text("compare") == "Go on with ML-DSA-44"

    visitor.plug_in(automaticPresenceSimulation=False)
    visitor.click("compare")
    assert visitor.await_status("Touch") == "Step 3 of 8. Touch the key to register with ML-DSA-44."
    assert visitor.press("stop", "idle") == "Stopped."

    visitor.plug_in()
    assert visitor.page.evaluate("document.activeElement.id") == "compare"
    assert "1 of them is from the try before" in visitor.press("compare")
    assert visitor.chart()["ES256"] == first and list(visitor.earlier()) == ["ES256"]
    assert visitor.text("compare") == "Compare 4 algorithms"


@pytest.mark.parametrize("failing", [["ML-DSA-44"], FOUR[1:]])
def test_unticking_what_failed_repeats_nothing(visitor, failing):
    visitor.plug_in(protocol="u2f", hasResidentKey=False, hasUserVerification=False)
    visitor.press("compare", "error")
    for name in failing:
        visitor.click(f"alg-{name}")
    visitor.plug_in()
    assert visitor.press("compare").startswith(f"Compared {4 - len(failing)} algorithm")
    assert len(visitor.credentials()) == 3 - len(failing)
    assert all(visitor.chart()["ES256"]) and list(visitor.earlier()) == ["ES256"]
    assert visitor.text("compare").startswith("Compare ")


def test_results_of_a_key_that_has_gone_do_not_look_current(visitor):
    visitor.press("compare")
    assert visitor.earlier() == {} and not visitor.ask("earlier", "e.checkVisibility()")

    visitor.plug_in(protocol="u2f", hasResidentKey=False, hasUserVerification=False)
    visitor.press("compare", "error")
    assert list(visitor.earlier()) == FOUR[1:] and visitor.ask("earlier", "e.checkVisibility()")

    visitor.reload()
    assert list(visitor.earlier()) == FOUR
    assert all(re.search(r"\d+ \w+, \d\d:\d\d", when) for when in visitor.earlier().values())


def test_a_row_never_mixes_two_keys_and_is_never_blanked(visitor):
    visitor.press("compare")
    chart = visitor.chart()
    visitor.plug_in()
    visitor.press("register")
    assert visitor.chart() == chart and "ML-DSA-44" in visitor.earlier()
    visitor.press("sign-in")
    assert all(visitor.chart()["ML-DSA-44"]) and "ML-DSA-44" not in visitor.earlier()


def test_two_tabs_share_one_chart(visitor):
    with visitor.second_tab() as other:
        visitor.press("compare")
        chart = visitor.chart()
        wait_for(lambda: other.chart() == chart)
        other.click("alg-ML-DSA-65")
        other.type_name("other")
        visitor.reload()
        assert visitor.chart() == chart

        other.press("register")
        other.press("sign-in")
        wait_for(lambda: visitor.chart()["ML-DSA-44"] == other.chart()["ML-DSA-44"])
        assert visitor.chart()["ML-DSA-87"] == chart["ML-DSA-87"]


def test_going_on_makes_up_a_row_that_the_chart_has_lost(visitor):
    visitor.plug_in(protocol="u2f", hasResidentKey=False, hasUserVerification=False)
    visitor.press("compare", "error")
    with visitor.second_tab() as other:
        other.press("clear")
    wait_for(lambda: visitor.text("compare") == "Compare 4 algorithms")
    visitor.plug_in()
    visitor.press("compare")
    assert all(map(all, visitor.chart().values()))


def test_a_restart_in_the_middle_is_named(visitor, server):
    visitor.page.evaluate("""{
        const create = navigator.credentials.create.bind(navigator.credentials);
        const touched = new Promise((resolve) => (window.touch = resolve));
        navigator.credentials.create = (options) => touched.then(() => create(options));
    }""")
    visitor.click("register")
    visitor.await_status("Touch")
    server.restart()
    visitor.page.evaluate("touch()")
    assert "restarted meanwhile" in visitor.outcome("error")


def test_the_advice_for_a_passkey_that_a_name_has_outlived_leads_out(visitor):
    visitor.press("register")
    visitor.click("discoverable")
    visitor.press("register")
    assert "sign in with the name, or" in visitor.press("sign-in-nameless", "error")
    visitor.press("sign-in")
    visitor.click("discoverable")
    visitor.press("register")
    visitor.press("sign-in-nameless")


def test_it_leaves_the_visitors_account_alone(visitor):
    visitor.press("register")
    visitor.press("compare")
    visitor.press("sign-in-nameless")
    assert (visitor.text("result-user"), visitor.text("result-algorithm")) == ("demo", "ML-DSA-44")


def test_nothing_ticked(visitor):
    for name in FOUR:
        visitor.click(f"alg-{name}")
    assert "Tick at least one" in visitor.press("compare", "error")
