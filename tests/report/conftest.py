import os
import shutil

import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def absent(what):
    reason = f"{what} is not installed: .ci/programs and requirements-dev.txt install what the browser tests need"
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="module")
def browser():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        absent("playwright")
    if (program := shutil.which("chromium")) is None:
        absent("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET, "--disable-sync"])


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page from a file. The test fails if the page asks for anything else, or writes to the console."""
    context, trouble = browser.new_context(offline=True), []

    def opened(html, width=1100):
        path = tmp_path / f"page{len(context.pages)}.html"
        path.write_text(html, encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("request", lambda sent: sent.url.startswith(("data:", path.as_uri())) or trouble.append(sent.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.goto(path.as_uri())
        return page

    yield opened
    context.close()
    assert trouble == []
