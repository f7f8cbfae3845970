"""Serves the Qey's post-quantum keys as an SSH agent."""
