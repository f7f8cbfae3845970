"""Implements CTAPHID: reports, channels, keepalives and the transports that carry them.

It knows no CBOR.
"""
