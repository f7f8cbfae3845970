"""Defines what the key and the owner's computer agree on.

Both import it, and it imports neither.
"""
