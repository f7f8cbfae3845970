"""Reads the QR codes in a picture, and draws one with characters."""

import io
import re
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from qey.errors import QeyError

if TYPE_CHECKING:  # the functions import these, since they load slower than most commands run
    from PIL.Image import Image

MAX_PIXELS = 50_000_000
MAX_SIDE = 30_000
_SIGNATURES = {
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "GIF": rb"GIF8[79]a",
    "WEBP": rb"RIFF....WEBP",
    "BMP": rb"BM....\0\0\0\0",
}
HALF_BLOCKS = " \u2584\u2580\u2588"  # neither half, the lower, the upper, both


def is_picture(data: bytes) -> bool:
    return any(re.match(each, data, re.DOTALL) for each in _SIGNATURES.values())


def scan(data: bytes, file_name: object) -> list[str]:
    """Give the text of every QR code in the picture, be it dark on light or light on dark."""
    import zxingcpp

    qr_only = zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode)
    texts = [
        each.text
        for grey in _in_grey(data, file_name)
        for each in zxingcpp.read_barcodes(grey, qr_only)
    ]
    if not texts:
        raise QeyError(f"No QR code can be read in {file_name}.")
    return list(dict.fromkeys(texts))


def draw(text: str) -> str:
    """Draw the text's QR code for light characters on a dark ground, two rows to a line."""
    import zxingcpp

    bitmap: Any = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode).to_image(scale=1)
    width, light = bitmap.shape[1], [each > 0 for each in bytes(memoryview(bitmap))]
    rows = [light[at : at + width] for at in range(0, len(light), width)] + [[True] * width]
    return "\n".join(
        "".join(HALF_BLOCKS[2 * upper + lower] for upper, lower in zip(*pair, strict=True))
        for pair in zip(rows[::2], rows[1::2], strict=False)
    )


def _in_grey(data: bytes, file_name: object) -> Iterator["Image"]:
    """Decode the picture. A transparent one comes on white and on black, as either may hide it."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            picture: Image.Image = Image.open(io.BytesIO(data), formats=list(_SIGNATURES))
        if picture.width * picture.height > MAX_PIXELS or max(picture.size) > MAX_SIDE:
            raise Image.DecompressionBombError
        picture = picture.convert("LA" if picture.has_transparency_data else "L")
    except Image.DecompressionBombError:
        raise QeyError(
            f"{file_name} has more than {MAX_PIXELS:,} pixels, or than {MAX_SIDE:,} on a side; "
            "crop it to the QR code."
        ) from None
    except (OSError, ValueError, SyntaxError):
        raise QeyError(f"{file_name} is a damaged picture.") from None
    is_opaque = picture.mode == "L" or picture.getchannel("A").getextrema() == (255, 255)
    for ground in ("white",) if is_opaque else ("white", "black"):
        grey = Image.new("L", picture.size, ground)
        grey.paste(picture, mask=None if is_opaque else picture)
        yield grey
