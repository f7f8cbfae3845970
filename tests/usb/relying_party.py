"""A relying party, and python-fido2's client in front of it."""

from fido2.client import DefaultClientDataCollector, Fido2Client, UserInteraction
from fido2.server import Fido2Server, reject_cross_origin
from fido2.webauthn import PublicKeyCredentialParameters

ES256, ML_DSA_44, ML_DSA_65 = -7, -48, -49


class Site:
    def __init__(self, algorithm=ES256, rp_id="example.org"):
        rp = {"id": rp_id, "name": "Example"}
        self.server = Fido2Server(rp, verify_top_origin=reject_cross_origin)
        self.server.allowed_algorithms = [
            PublicKeyCredentialParameters(type="public-key", alg=algorithm)
        ]
        self._origin = f"https://{rp_id}"

    def register(self, device, pin=None, **options):
        """Return the credential that the server has accepted."""
        user = {"id": b"alice", "name": "alice"}
        request, state = self.server.register_begin(user, **_verification(pin), **options)
        response = self._client(device, pin).make_credential(request.public_key)
        return self.server.register_complete(state, response).credential_data

    def sign_in(self, device, credential, pin=None):
        """Return the credential whose signature the server has verified."""
        request, state = self.server.authenticate_begin([credential], **_verification(pin))
        responses = self._client(device, pin).get_assertion(request.public_key)
        return self.server.authenticate_complete(state, [credential], responses.get_response(0))

    def _client(self, device, pin):
        return Fido2Client(device, DefaultClientDataCollector(self._origin), _Typing(pin))


def _verification(pin):
    return {"user_verification": "required" if pin else "discouraged"}


class _Typing(UserInteraction):
    def __init__(self, pin):
        self._pin = pin

    def request_pin(self, permissions, rp_id):
        return self._pin
