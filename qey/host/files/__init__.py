"""Writes the owner's files safely."""
