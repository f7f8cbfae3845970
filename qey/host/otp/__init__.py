"""One-time codes on the computer: moving accounts in from other apps, and out again."""
