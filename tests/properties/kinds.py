"""Each kind of thing that a key stores: how to make one, prove that it works, and delete it."""

from typing import NamedTuple

from qey.shared.kinds import AGE, SSH, Output, client_data_hash
from tests.support.rig import PERMISSION, RP, descriptor, verify


def token(rig, pin, permission, rp=None):
    return rig.token(permission, rp, pin) if pin else None


class Passkeys(NamedTuple):
    needs_pin = False
    rp: str = RP
    algorithm: int = -7
    extension: str | None = None

    def make(self, rig, pin, name):
        return rig.register(
            self.algorithm,
            self.rp,
            {"id": name.encode(), "name": name},
            rk=True,
            token=token(rig, pin, PERMISSION.MAKE_CREDENTIAL, self.rp),
            extensions={self.extension: True} if self.extension else None,
        )

    def prove(self, rig, pin, name, made):
        allowed = token(rig, pin, PERMISSION.GET_ASSERTION, self.rp)
        if self.extension is None:
            return verify(made, rig.sign_in(made, token=allowed))
        listed = rig.ctap.get_assertion(
            self.rp, client_data_hash(), [descriptor(made)], {self.extension: {}}, {"up": False}
        )
        public_key = listed.auth_data.extensions[self.extension][Output.publicKey]
        assert public_key == made.auth_data.credential_data.public_key[-1]

    def delete(self, rig, pin, name, made):
        rig.credman(token(rig, pin, PERMISSION.CREDENTIAL_MGMT)).delete_cred(descriptor(made))


KINDS = [Passkeys(), *(Passkeys(each.rp_id, each.algorithm, each.extension) for each in (SSH, AGE))]
