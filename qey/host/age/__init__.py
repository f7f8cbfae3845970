"""Provides age identities whose private keys stay on the Qey, and the plugin that uses them."""
