"""One-time codes on the computer: reading other apps' exports, and ``qey otp``."""
