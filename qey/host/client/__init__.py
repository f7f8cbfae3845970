"""Finds a key and talks to it. Nothing here reads or writes a terminal."""
