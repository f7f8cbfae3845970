"""What carries APDUs between a host and the smart card: USB's CCID class, or a virtual reader."""
