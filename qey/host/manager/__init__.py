"""Offers the owner's commands as a page in their browser."""
