"""The release's zip for Windows, under Wine. See docs/tested.md."""
