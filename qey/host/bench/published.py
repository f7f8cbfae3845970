"""The figures of the Qey paper: means of about 30 runs of its prototype, on a Pi Zero 2 W."""

REGISTRATION, SIGN_IN = "registration", "sign-in"

LABEL = "Paper (other hardware)"
NOTE = "The paper's figures are its prototype's means on a Pi Zero 2 W; none was measured here."

MEAN_MS = {
    "ES256": {SIGN_IN: 3.2, REGISTRATION: 12.3},
    "ML-DSA-44": {SIGN_IN: 17.8, REGISTRATION: 36.1},
    "ML-DSA-65": {SIGN_IN: 30.7, REGISTRATION: 68.1},
}
