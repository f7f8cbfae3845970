"""What the key keeps on the card. The format is described in docs/storage.md."""
