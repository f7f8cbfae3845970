"""What runs on the owner's computer. It reaches a key only over CTAP."""
