"""Keeps what the key holds: credentials, records, large blobs and the signature counter."""
