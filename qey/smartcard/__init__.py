"""Implements the smart card and its applications. It does no I/O, and reaches nothing of FIDO's."""
