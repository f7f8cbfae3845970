"""The flow's table, row by row."""

import pytest

from qey.device.owner import Declined
from qey.key.screen.entries import RecoveryCodeEntry
from qey.key.screen.flow import Flow, Press, Release
from qey.key.screen.pages import Choice, Question, Switch


def page(**more):
    return Question("Title", [], **more)


@pytest.fixture
def flow():
    flow = Flow()
    flow.own = page()
    flow.drawn(flow.own, 0)
    return flow


def request(flow, drawn_at=10, **more):
    flow.requested = page(**more)
    flow.drawn(flow.requested, drawn_at)
    return flow.requested


@pytest.mark.parametrize(
    ("switch", "began", "outcome"),
    [
        (Switch.A, 10.49, None),
        (Switch.A, 10.5, True),
        (Switch.B, 9.99, None),
        (Switch.B, 10, Declined.DENIED),
    ],
)
@pytest.mark.parametrize("after_another", [False, True])
def test_a_request(flow, switch, began, outcome, after_another):
    if after_another:
        request(flow, 1)
    asked = request(flow)
    flow.take(Press(switch, began))
    assert asked.outcome == outcome and flow.own.outcome is None


def test_a_page_that_is_not_on_the_glass_takes_no_press_and_no_hold(flow):
    request(flow, hold=5)
    flow.take(Press(Switch.A, 11))
    flow.requested = swapped = page()
    flow.take(Press(Switch.A, 12))
    flow.tick(20)
    assert swapped.outcome is None


@pytest.mark.parametrize("switch", [Switch.A, Switch.B])
@pytest.mark.parametrize("gives_way", [lambda flow: request(flow).end(False), Flow.failed])
def test_the_owners_page_is_guarded_when_it_comes_back(flow, switch, gives_way):
    gives_way(flow)
    flow.drawn(flow.own, 20)
    flow.take(Press(switch, 20.4))
    assert flow.own.outcome is None
    flow.take(Press(switch, 20.5))
    assert flow.own.outcome is not None


@pytest.mark.parametrize(
    ("destroys", "began", "counts"),
    [(False, 4.9, False), (False, 5, True), (True, 5.4, False), (True, 5.5, True)],
)
def test_the_owners_next_page(flow, destroys, began, counts):
    flow.own = page(destroys=destroys)
    flow.drawn(flow.own, 5)
    flow.take(Press(Switch.A, began))
    assert (flow.own.outcome is True) == counts


def test_a_does_not_choose_an_item_that_was_not_yet_drawn(flow):
    flow.own = Choice("Title", [["one"], ["two"]])
    flow.drawn(flow.own, 5)
    flow.take(Press(Switch.DOWN, 6))
    flow.drawn(flow.own, 6.2)
    flow.take(Press(Switch.A, 6.1))
    assert flow.own.outcome is None
    flow.take(Press(Switch.A, 6.3))
    assert flow.own.outcome == 1


def test_a_switch_that_is_kept_down_picks_once_in_a_code(flow):
    flow.own = RecoveryCodeEntry("Title", bool, computer=False)
    flow.drawn(flow.own, 5)
    for press in Press(Switch.A, 6), Press(Switch.UP, 7), Press(Switch.UP, 7, repeated=True):
        flow.take(press)
    assert flow.own.frame().body[0].endswith("_____")


def test_only_letting_go_of_a_breaks_a_hold(flow):
    asked = request(flow, hold=5)
    flow.take(Press(Switch.A, 11))
    flow.take(Release(Switch.UP))
    flow.tick(16)
    assert asked.outcome is True


def test_a_polled_request_stays_for_as_long_as_it_is_repeated(flow):
    asked = request(flow, patience=2)
    flow.prolong(11)
    flow.tick(12.9)
    assert asked.outcome is None
    flow.tick(13)
    assert asked.outcome is Declined.TIMED_OUT
