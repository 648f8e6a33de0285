import json
import re
import shutil
import zlib
from base64 import b64decode

import numpy as np
import pytest


@pytest.fixture
def read_report():
    """A report's sections, with each series as an array of time, value, run and any deviation."""

    def read(path):
        sections = json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text("utf-8"))[1])
        for signal in (signal for section in sections for signal in section["signals"] + section["gauges"]):
            for name, packed in signal["series"].items():
                rows = np.frombuffer(zlib.decompress(b64decode(packed["content"]))).copy()
                signal[name + "_rows"] = rows = rows.reshape(-1, packed["length"] or 1)
                rows[:1] = rows[:1].cumsum(axis=1)
        return sections

    return read


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        pytest.skip("no chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def open_page(browser):
    """Waits for every plot. The test fails on any console message, dialog or request beyond the file itself."""
    troubles = []
    # A zone far from UTC, in which a time read as local would show.
    context = browser.new_context(viewport={"width": 1200, "height": 2400}, timezone_id="Asia/Kolkata")

    def open_page(path):
        page = context.new_page()
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", troubles.append)
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request.url))
        page.goto(path.as_uri())
        for plot in page.locator(".plot").all():
            plot.locator(".xtick").first.wait_for(state="attached")
        return page

    yield open_page
    context.close()
    assert not troubles
