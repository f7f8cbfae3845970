"""Drives the screen, and the joystick and buttons beside it. See docs/screen.md."""
