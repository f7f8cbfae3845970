import itertools

from tests.support.rig import BE, ERR, PERMISSION, RP, assertion, descriptor, fails, verify

USER = {"id": b"1", "name": "someone@example.com", "displayName": "Someone"}


def test_bad_requests_get_the_specifications_status(key):
    for params, status in [
        (assertion(p1=None), ERR.MISSING_PARAMETER),
        (assertion(p2=None), ERR.MISSING_PARAMETER),
        (assertion(p1=b"bytes"), ERR.CBOR_UNEXPECTED_TYPE),
        (assertion(p3={}), ERR.CBOR_UNEXPECTED_TYPE),
        (assertion(p3=[7]), ERR.CBOR_UNEXPECTED_TYPE),
        (assertion(p5={"rk": False}), ERR.UNSUPPORTED_OPTION),
        (assertion(p5={"rk": True, "uv": True}), ERR.INVALID_OPTION),
        (assertion(p6=bytes(32)), ERR.MISSING_PARAMETER),
        (assertion(p6=bytes(32), p7=9), ERR.INVALID_PARAMETER),
        (assertion(p6=bytes(32), p7=2), ERR.PIN_AUTH_INVALID),
        (assertion(), ERR.NO_CREDENTIALS),
    ]:
        assert key.status(0x02, params) == status, params


def test_flags_tell_the_truth(key):
    made = key.register()
    for up, uv in itertools.product([False, True], repeat=2):
        signed = key.sign_in(made, up=up, uv=uv)
        verify(made, signed)
        assert signed.auth_data.flags == BE | up | uv << 2


def test_an_id_works_only_whole_and_for_its_own_site(key):
    made = key.register()
    with fails(ERR.NO_CREDENTIALS):
        key.sign_in(made, rp="other.org")
    whole = descriptor(made)["id"]
    altered = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole))]
    with fails(ERR.NO_CREDENTIALS):
        key.sign_in(*altered, whole[:-1], whole + b"\0")


def test_a_non_discoverable_credential_is_not_discovered(key):
    key.register()
    with fails(ERR.NO_CREDENTIALS):
        key.sign_in(uv=True)


def test_names_come_only_after_verification(key):
    key.passkey(user=USER)
    key.passkey(user=USER | {"id": b"2"})
    assert key.sign_in().user == {"id": b"2"}
    assert key.ctap.get_next_assertion().user == {"id": b"1"}
    assert key.sign_in(uv=True).user == USER | {"id": b"2"}
    assert key.ctap.get_next_assertion().user == USER


def test_passkeys_come_newest_first_and_once_each(core):
    made = [core.passkey(alg=alg) for alg in [-7, -48, -8] * 7]
    core.passkey(rp="other.org")
    first = core.sign_in()
    rest = [core.ctap.get_next_assertion() for _ in made[1:]]
    for registration, signed in zip(reversed(made), [first, *rest], strict=True):
        verify(registration, signed)
    assert first.number_of_credentials == 21
    assert {signed.number_of_credentials for signed in rest} == {None}
    assert core.status(0x08) == ERR.NOT_ALLOWED


def test_an_allow_list_gives_one_assertion(key):
    signed = key.sign_in(key.passkey(), key.passkey())
    assert signed.number_of_credentials is None
    assert key.status(0x08) == ERR.NOT_ALLOWED


def test_next_assertion_is_bound_to_time_channel_and_sequence(core):
    for _ in range(4):
        core.passkey()
    core.sign_in()
    for _ in range(2):
        core.now += 29
        assert core.status(0x08) == 0
    core.now += 31
    assert core.status(0x08) == ERR.NOT_ALLOWED

    core.sign_in()
    own, core.person.channel = core.person.channel, b"else"
    assert core.status(0x08) == ERR.NOT_ALLOWED
    core.person.channel = own
    assert core.status(0x08) == 0
    core.ctap.get_info()
    assert core.status(0x08) == ERR.NOT_ALLOWED


def test_next_assertion_ends_with_its_token(core):
    core.passkey(), core.passkey()
    token = core.token(PERMISSION.GET_ASSERTION, RP)
    core.sign_in(token=token, up=False)
    core.now += 590
    core.sign_in(token=token)
    core.now += 11
    assert core.status(0x08) == ERR.NOT_ALLOWED


def test_without_a_touch_nothing_is_signed(core):
    made = core.register()
    core.person.touches = False
    with fails(ERR.OPERATION_DENIED):
        core.sign_in(made, uv=True)


def test_the_counter_rises_across_a_replug(key):
    made = key.register_u2f()
    counts = [key.sign_in(made, up=False).auth_data.counter for _ in range(20)]
    assert all(1 <= b - a <= 8 for a, b in itertools.pairwise(counts))
    key.replug()
    assert key.sign_in(made).auth_data.counter > counts[-1]
