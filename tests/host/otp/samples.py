"""The same four accounts in each app's export, in the shape that its own exporter writes."""

import base64
import io
import json
from urllib.parse import quote

import zxingcpp
from PIL import Image

from qey.host.otp import exports
from qey.shared.otp import Account

SECRET, BASE_32 = b"12345678901234567890", "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"
USUAL = Account("Bänk:me@example.com", SECRET)
ODD = Account("60/Shop:me", SECRET, False, "SHA256", 8)
COUNTING = Account("VPN:me", SECRET, True, counter=7)
STEAM = Account("Steam:me", SECRET)
ACCOUNTS = [USUAL, ODD, COUNTING, STEAM]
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
AND_OTP = [
    {"secret": BASE_32, "issuer": site, "label": user, "digits": digits, "type": kind.upper()}
    | {"algorithm": algorithm, "tags": []}
    | more
    for kind, site, user, algorithm, digits, more in ROWS
]
FREE_OTP = [
    {"algo": algorithm, "counter": more.get("counter", 1) - 1, "digits": digits, "issuerExt": site}
    | {"label": user, "period": more.get("period", 30), "secret": list(SECRET)}
    | {"type": "HOTP" if kind == "hotp" else "TOTP"}
    for kind, site, user, algorithm, digits, more in ROWS
]
STRATUM = [
    {"Type": {"hotp": 1, "totp": 2, "steam": 4}[kind], "Issuer": site, "Username": user}
    | {"Secret": BASE_32, "Algorithm": int(algorithm == "SHA256"), "Digits": digits}
    | {"Period": more.get("period", 30), "Counter": more.get("counter", 0), "Pin": None}
    for kind, site, user, algorithm, digits, more in ROWS
]
PROTON = [
    {"id": "0", "content": {"uri": uri, "entry_type": "Totp", "name": "me"}, "note": None}
    for uri in LINKS[:3]
] + [{"id": "0", "content": {"uri": f"steam://{BASE_32}", "entry_type": "Steam", "name": "me"}}]
# For each app, its entries and what puts them into an export.
JSON = {
    "Aegis": (AEGIS, lambda all: {"header": {"slots": None}, "db": {"version": 3, "entries": all}}),
    "2FAS": (TWO_FAS, lambda all: {"services": all, "groups": [], "schemaVersion": 4}),
    "Bitwarden": (ITEMS, lambda all: {"encrypted": False, "items": [*all, {"name": "A note"}]}),
    "Proton": (PROTON, lambda all: {"version": 1, "entries": all}),
    "FreeOTP+": (FREE_OTP, lambda all: {"tokenOrder": [], "tokens": all}),
    "andOTP": (AND_OTP, lambda all: all),
    "Stratum": (STRATUM, lambda all: {"Authenticators": all, "Categories": []}),
}
ENTE = "&codeDisplay=" + quote('{"pinned":false,"trashed":false,"tags":[]}')
FILES = {
    "links": "\n".join(LINKS),
    "Ente": "\n".join(each + ENTE for each in LINKS),
    **{app: json.dumps(export(entries), indent=1) for app, (entries, export) in JSON.items()},
    "Bitwarden's CSV": "folder,Name,login_username,login_password,LOGIN_TOTP\n"
    + "".join(f",{name},{who},hunter2,{totp or ''}\n" for name, who, totp in LOGINS),
}


def field(number, value):
    return bytes(
        [number << 3, value] if type(value) is int else [number << 3 | 2, len(value), *value]
    )


def google_link(payload):
    return f"otpauth-migration://offline?data={quote(base64.b64encode(payload))}"


def google_payload(*accounts):
    """Each account is its secret, user, issuer, algorithm, digits, kind and counter."""
    return b"".join(field(1, b"".join(map(field, range(1, 8), each))) for each in accounts)


def google_page(number, total, user, export=9):
    place = field(2, 1) + field(3, total) + field(4, number - 1) + field(5, export)
    return google_link(google_payload((SECRET[:10], user.encode())) + place)


def qr_code(text):
    bitmap = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode).to_image(scale=4)
    return Image.frombytes("L", bitmap.shape[::-1], bytes(memoryview(bitmap)))


def saved(image, kind="PNG"):
    image.save(file := io.BytesIO(), kind)
    return file.getvalue()


def picture(text, kind="PNG"):
    return saved(qr_code(text), kind)


def parsed(*contents):
    """Read files with these contents, which are text or bytes."""
    return exports.parse(
        ("file", each.encode() if isinstance(each, str) else each) for each in contents
    )
