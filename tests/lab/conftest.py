from tests.host.conftest import key, new_key  # noqa: F401
