"""Builds all that an owner downloads, for ``make release``. See docs/release.md."""
