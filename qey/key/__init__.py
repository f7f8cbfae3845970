"""Starts the key, and wires it to its board. It runs on the Pi, or in the emulator."""
