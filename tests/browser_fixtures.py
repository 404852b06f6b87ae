"""Chromium for the tests marked `browser`, restricted to loopback addresses."""

import re
import shutil

import pytest

# Playwright matches a pattern itself, whereas a predicate would route every request through Python.
EXTERNAL_URL_PATTERN = re.compile(
    r"^(?!(data|blob|about):|\w+://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?(/|$))"
)
EXECUTABLE_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")


@pytest.fixture(scope="module")
def chromium():
    """Module-scoped, because Playwright's event loop prevents other tests from starting one."""
    from playwright.sync_api import sync_playwright

    executable = next(filter(None, map(shutil.which, EXECUTABLE_NAMES)), None)
    assert executable, "The browser tests need Chromium on PATH"
    # Routes see only a page's requests. This also stops Chromium's own, and those of workers.
    resolver_rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=executable, args=[resolver_rules, "--no-proxy-server", "--disable-gpu"]
        )
        yield browser
        browser.close()


@pytest.fixture
def blocked_requests():
    """The external URLs that `page` tried to reach."""
    return []


@pytest.fixture
def page(chromium, blocked_requests):
    """A fresh page. The test fails if the page tries to reach any host but loopback."""

    def block_request(route):
        blocked_requests.append(route.request.url)
        route.abort()

    def record_websocket(socket):
        if EXTERNAL_URL_PATTERN.match(socket.url):
            blocked_requests.append(socket.url)

    context = chromium.new_context(viewport={"width": 1400, "height": 900})
    context.route(EXTERNAL_URL_PATTERN, block_request)
    page = context.new_page()
    page.on("websocket", record_websocket)
    yield page
    context.close()
    assert blocked_requests == []
