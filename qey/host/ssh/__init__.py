"""The SSH agent that serves the Qey's post-quantum keys."""
