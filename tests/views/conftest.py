import shutil
from importlib.util import find_spec

import pytest


@pytest.fixture(scope="module")
def browser(need):
    chromium = shutil.which("chromium")
    need(chromium and find_spec("playwright"), "Chromium and Playwright")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
