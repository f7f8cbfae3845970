"""Gives Playwright and Selenium one face, and serves pages for them on localhost."""

import contextlib
import http.server
import threading
import urllib.parse

from tests.testing import tools

# Every script that a test runs in a page may use these.
HELPERS = """
const bytes = (text) => new TextEncoder().encode(text);
const creation = (more) => ({
  rp: { name: "Example" },
  user: { id: bytes("ada"), name: "ada", displayName: "" },
  challenge: bytes("..a challenge..").subarray(2, 13),
  pubKeyCredParams: [{ type: "public-key", alg: -48 }],
  authenticatorSelection: { residentKey: "required" },
  ...more,
});
const create = (more, rest) => navigator.credentials.create({ publicKey: creation(more), ...rest });
const get = (more, rest) =>
  navigator.credentials.get({ publicKey: { challenge: bytes("another"), ...more }, ...rest });
const clientData = (made) => JSON.parse(new TextDecoder().decode(made.response.clientDataJSON));
const outcome = (promise) => promise.then(() => "done", (error) => error.name ?? error);
"""


def function(body):
    return f"(async () => {{ {HELPERS} {body} }})()"


class Playwright:
    def __init__(self, page):
        self.page = self.target = page
        page.set_default_timeout(120_000)

    @classmethod
    @contextlib.contextmanager
    def started(cls):
        with tools.playwright_browser() as browser:
            yield cls(browser.new_page())

    def visit(self, url):
        self.page.goto(url)

    def click(self, element):
        self.page.click(f"#{element}")

    def run(self, body, *, in_frame=False):
        return self.page.frames[in_frame].evaluate(function(body))


class Selenium:
    def __init__(self, driver):
        self.driver = self.target = driver
        driver.set_script_timeout(60)

    @classmethod
    @contextlib.contextmanager
    def started(cls):
        with tools.selenium_driver() as driver:
            yield cls(driver)

    def visit(self, url):
        self.driver.get(url)

    def click(self, element):
        self.driver.find_element("id", element).click()

    def run(self, body, *, in_frame=False):
        self.driver.switch_to.default_content()
        if in_frame:
            self.driver.switch_to.frame(0)
        return self.driver.execute_script(f"return {function(body)}")


class _Echo(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(urllib.parse.unquote_to_bytes(self.path.partition("?")[2]))

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def pages():
    """Yield a function that gives the address of a page with some HTML."""

    def address(html="", host="localhost"):
        return f"http://{host}:{server.server_port}/?{urllib.parse.quote(html)}"

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Echo) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield address
        finally:
            server.shutdown()
