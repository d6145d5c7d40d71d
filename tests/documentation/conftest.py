import pytest
from playwright.sync_api import sync_playwright

from tests.support import program


@pytest.fixture
def page():
    """Without a network. The test fails if a page asks for anything but a file, misses one, or has a script error."""
    chromium, trouble = program("chromium", "sudo apt install chromium"), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_page(offline=True)
        page.set_default_timeout(90_000)
        page.on("request", lambda request: request.url.startswith("file://") or trouble.append(request.url))
        page.on("requestfailed", lambda request: trouble.append(request.url))
        page.on("pageerror", lambda error: trouble.append(error))
        yield page
        browser.close()
    assert trouble == []
