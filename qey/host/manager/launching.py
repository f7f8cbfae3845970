"""Opens the browser. On Windows the key needs an administrator, and no browser may be one."""

import contextlib
import http.client
import subprocess
import sys
import threading
import time
import webbrowser

from qey.errors import QeyError
from qey.host import web
from qey.host.folders import places
from qey.host.manager.access import REPLY_HEADER, REQUEST_HEADER, Secret

HANDED_SECRET, HANDED_FOLDER = "--handed-secret", "--handed-folder"
_PATIENCE = 60  # seconds, once the owner has agreed


def needs_elevation() -> bool:
    if sys.platform == "win32":
        import ctypes

        return not ctypes.windll.shell32.IsUserAnAdmin()
    return False


def elevated(port: int, secret: Secret) -> str:
    """Start another manager, as an administrator, and return its address once it answers."""
    with web.listen(port) as probe:
        port = probe.getsockname()[1]
    flags = ["--no-browser", "--port", str(port), HANDED_SECRET, "".join(secret)]
    # The administrator may be another account, and gets none of this one's environment.
    flags += [HANDED_FOLDER, str(places.location())]
    _run_as_administrator(["-P", "-m", "qey", "manager", *flags])
    deadline = time.monotonic() + _PATIENCE
    while not _answers(port, secret):
        if time.monotonic() > deadline:
            raise QeyError("The manager did not start; try it in an administrator's terminal.")
        time.sleep(0.2)
    return secret.address(port)


def _run_as_administrator(arguments: list[str]) -> None:
    if sys.platform == "win32":
        import ctypes

        line, hidden = subprocess.list2cmdline(arguments), 0
        if (
            ctypes.windll.shell32.ShellExecuteW(None, "runas", sys.executable, line, None, hidden)
            > 32
        ):
            return
    raise QeyError("Windows lets only an administrator reach the key; try again, and choose Yes.")


def _answers(port: int, secret: Secret) -> bool:
    headers = {REQUEST_HEADER: secret.page, "Origin": web.origin(web.LOOPBACK, port)}
    link = http.client.HTTPConnection(web.LOOPBACK, port, timeout=5)
    with contextlib.closing(link), contextlib.suppress(OSError, http.client.HTTPException):
        link.request("POST", "/api/hello", headers=headers)
        return link.getresponse().getheader(REPLY_HEADER) == secret.manager
    return False


def open_browser(address: str) -> None:
    if sys.platform == "win32" and not needs_elevation():
        subprocess.run(["explorer.exe", address])  # the desktop's own, which is not elevated
    else:  # some browsers return only when they are closed
        opener = threading.Thread(target=webbrowser.open, args=[address], daemon=True)
        opener.start()
        opener.join(5)
