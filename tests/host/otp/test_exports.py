"""Other apps' exports, each in the shape that its own exporter writes."""

import base64
import io
import json
from urllib.parse import quote

import pytest
import zxingcpp
from PIL import Image, ImageOps

from qey.errors import QeyError
from qey.host.otp import exports
from qey.host.otp.links import Unfit
from qey.shared.otp import Account

SECRET, BASE_32 = b"12345678901234567890", "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"
USUAL = Account("Bänk:me@example.com", SECRET)
ODD = Account("60/Shop:me", SECRET, False, "SHA256", 8)
COUNTING = Account("VPN:me", SECRET, True, counter=7)
LINKS = [
    f"otpauth://totp/B%C3%A4nk:me%40example.com?secret={BASE_32}&issuer=B%C3%A4nk",
    f"otpauth://totp/Shop%3A%20me?secret={BASE_32.lower()}&algorithm=sha256&digits=8&period=60",
    f"otpauth://hotp/me?secret={BASE_32}&issuer=VPN&counter=7",
    f"otpauth://steam/Steam:me?secret={BASE_32}",
]
ROWS = [
    ("totp", "Bänk", "me@example.com", "SHA1", 6, {"period": 30}),
    ("totp", "Shop", "me", "SHA256", 8, {"period": 60}),
    ("hotp", "VPN", "me", "SHA1", 6, {"counter": 7}),
    ("steam", "Steam", "me", "SHA1", 5, {"period": 30}),
]
AEGIS = [
    {"type": kind, "issuer": site, "name": user, "icon": None}
    | {"info": {"secret": BASE_32, "algo": algorithm, "digits": digits} | more}
    for kind, site, user, algorithm, digits, more in ROWS
]
TWO_FAS = [
    {"name": site, "secret": BASE_32, "order": {"position": 0}}
    | {"otp": {"account": user, "tokenType": kind.upper(), "algorithm": algo, "digits": n} | more}
    for kind, site, user, algo, n, more in ROWS
]
LOGINS = [("Bänk", "me@example.com", BASE_32), ("x", "y", LINKS[1]), ("x", "y", LINKS[2])]
LOGINS += [("Steam", "me", f"steam://{BASE_32}"), ("No code", "me", None)]
ITEMS = [{"name": name, "login": {"username": who, "totp": totp}} for name, who, totp in LOGINS]
ENTE = "&codeDisplay=" + quote('{"pinned":false,"trashed":false,"tags":[]}')
FILES = {
    "links": "\n".join(LINKS),
    "Ente": "\n".join(each + ENTE for each in LINKS),
    "Aegis": json.dumps({"header": {"slots": None}, "db": {"version": 3, "entries": AEGIS}}),
    "2FAS": json.dumps({"services": TWO_FAS, "groups": [], "schemaVersion": 4}, indent=1),
    "Bitwarden": json.dumps({"encrypted": False, "items": [*ITEMS, {"name": "Note", "type": 2}]}),
    "Bitwarden's CSV": "folder,Name,login_username,login_password,LOGIN_TOTP\n"
    + "".join(f",{name},{who},hunter2,{totp or ''}\n" for name, who, totp in LOGINS),
}


def field(number, value):
    return bytes(
        [number << 3, value] if type(value) is int else [number << 3 | 2, len(value), *value]
    )


def google(*accounts):
    payload = b"".join(field(1, b"".join(map(field, range(1, 8), each))) for each in accounts)
    return f"otpauth-migration://offline?data={quote(base64.b64encode(payload + field(2, 1)))}"


def picture(text, kind="PNG", change=lambda image: image):
    code = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode).to_image(scale=4)
    image = Image.frombytes("L", code.shape[::-1], bytes(memoryview(code)))
    change(image).save(file := io.BytesIO(), kind)
    return file.getvalue()


@pytest.mark.parametrize("app", FILES)
@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_each_gives_the_same_accounts_and_names_the_one_that_does_not_fit(app, start, newline):
    *taken, steam = exports.parse((start + FILES[app].replace("\n", newline)).encode(), "file")
    assert taken == [USUAL, ODD, COUNTING]
    assert steam.name == "Steam:me" and "kind steam" in steam.why


@pytest.mark.parametrize("kind", [None, "PNG", "JPEG"])
def test_google_authenticators_export_is_read_as_text_or_from_its_picture(kind):
    link = google(
        (SECRET, b"me@example.com", "Bänk".encode(), 1, 1, 2),
        (SECRET, b"VPN:me", b"VPN", 1, 1, 1, 7),
    )
    assert exports.parse(picture(link, kind) if kind else link.encode(), "file") == [
        USUAL,
        COUNTING,
    ]


def test_a_code_is_found_in_a_dark_screenshot():
    def in_a_page(image):
        return ImageOps.invert(ImageOps.expand(image, (700, 90, 300, 500), "white")).convert("RGB")

    assert exports.parse(picture(LINKS[0], change=in_a_page), "file") == [USUAL]


@pytest.mark.parametrize(
    "query", ["secret=%20", "secret=018!", "digits=9", "period=0", "period=-1", "algorithm=MD5"]
)
def test_an_entry_that_would_give_wrong_codes_is_named_and_the_rest_are_taken(query):
    first, bad = exports.parse(f"{LINKS[0]}\n{LINKS[0]}&{query}".encode(), "file")
    assert first == USUAL and isinstance(bad, Unfit) and bad.name == USUAL.name


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"header": {"slots": []}, "db": "AAAA"}', "in Aegis, under"),
        (b'{"services": [], "servicesEncrypted": "AAAA"}', "in 2FAS, under"),
        (b'{"kdfParams": {}, "encryptedData": "AAAA"}', "in Ente, under"),
        (b'{"encrypted": true, "data": "AAAA"}', "in Bitwarden, export"),
        (FILES["Aegis"].encode()[:-9], "cut short"),
        (FILES["links"].encode("utf-16"), "save it as UTF-8"),
        (b'{"a":' * 100_000, "nested too deeply"),
        (b" " * (exports.MAX_SIZE + 1), "larger than"),
        (picture(LINKS[0])[:200], "damaged picture"),
        (picture("https://example.com"), "no accounts"),
        (picture("x", change=lambda image: image.point(lambda _: 255)), "No QR code"),
        (b"name;login_totp\na;AAAA", "plain commas"),
        (b"", "no accounts"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_that_gives_nothing_gets_its_cause(content, cause):
    with pytest.raises(QeyError, match=cause):
        exports.parse(content, "file")
