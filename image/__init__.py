"""Builds the card image. See docs/image.md."""
