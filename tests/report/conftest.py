import json
import re
import zlib
from base64 import b64decode

import numpy as np
import pytest

from rigs.pages import AS_IT_IS, DRAWN, browser_program, launched, wait_for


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
    if not browser_program():
        pytest.skip("no chromium on PATH")
    with launched() as browser:
        yield browser


@pytest.fixture
def open_page(browser):
    """Waits for the plots on the screen. The test fails on any console message, dialog or request to another place."""
    troubles = []
    context = browser.new_context(**AS_IT_IS)
    context.set_default_timeout(120_000)

    def open_page(place, width=1200, height=2400, until=DRAWN):
        url = place if isinstance(place, str) else place.as_uri()
        own = (url.partition("#")[0], "blob:", "data:")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(own) or troubles.append(request.url))
        page.goto(url)
        wait_for(page, until)
        return page

    open_page.troubles = troubles
    yield open_page
    context.close()
    assert not troubles
