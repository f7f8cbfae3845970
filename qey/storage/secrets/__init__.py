"""Keeps the ring of secrets, and what guards it: the PIN, the TPM and the recovery code."""
