"""CTAPHID: reports, channels, keepalives and the transports that carry them. Knows no CBOR."""
