"""Holds the owner's commands, one module for each. See docs/manage.md."""
