"""Provides the signature algorithms, and thin wrappers over the primitives of ``cryptography``."""
