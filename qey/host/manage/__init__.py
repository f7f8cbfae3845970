"""The commands that manage a key, in the habits of ``ykman fido``. See docs/manage.md."""
