"""An emulated Qey, with a browser and a person, for a site's tests. See docs/emulated-key.md."""

from qey.testing._attachment import Attachment
from qey.testing._errors import WebAuthnError
from qey.testing._key import EmulatedKey

__all__ = ["Attachment", "EmulatedKey", "WebAuthnError"]
