"""Holds the tools that run on the owner's computer. They reach a key only over CTAP."""
