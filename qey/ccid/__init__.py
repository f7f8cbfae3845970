"""Carries APDUs between a host and the smart card, by USB's CCID class or a virtual reader."""
