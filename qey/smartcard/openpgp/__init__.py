"""Implements the OpenPGP card, version 3.4.

Sections are those of the specification's version 3.3.1.
"""
