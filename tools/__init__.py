"""Holds the tools for developing Qey. They are not installed with it."""
