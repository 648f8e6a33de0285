"""A real browser, and the live page served from this process. SWINGGATE_BROWSER=firefox takes the place of Chromium."""

import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from rigs.collecting import wait_until
from swinggate_host.store.database import beside
from swinggate_host.store.summary import Summary
from swinggate_host.view.access import Access, listen
from swinggate_host.view.server import make_app, make_server

IS_FIREFOX = os.environ.get("SWINGGATE_BROWSER") == "firefox"
ZONE = "Europe/Berlin"  # in which a time read as local would show
# A stock Firefox cannot emulate these.
AS_IT_IS = dict.fromkeys(("color_scheme", "reduced_motion", "forced_colors", "contrast"), "null")
DRAWN = """(() => {
  const isSeen = (node) => node.offsetHeight && node.getBoundingClientRect().top < innerHeight
    && node.getBoundingClientRect().bottom > 0;
  const plots = allPlots().filter((plot) => isSeen(plot.node));
  return plots.length && !plots.some((plot) => plot.isStale)
    && ![...document.querySelectorAll(".waiting, .card.behind")].some(isSeen);
})()"""


def browser_program():
    names = ("firefox", "firefox-esr") if IS_FIREFOX else ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def launched():
    options = {"executable_path": browser_program(), "env": os.environ | {"TZ": ZONE}}
    with sync_playwright() as driver:
        if IS_FIREFOX:  # by WebDriver BiDi, which a stock build speaks
            offline = {"network.dns.disabled": True}
            browser = driver.firefox.launch(channel="moz-firefox", firefox_user_prefs=offline, **options)
        else:
            browser = driver.chromium.launch(args=["--disable-gpu", "--disable-quic"], **options)
        yield browser
        browser.close()


@contextmanager
def served(store):
    """Yields the page's address."""
    listener, url = listen("127.0.0.1", 0)
    server = make_server(make_app(store, Summary(beside(store, "summary")), Access()), listener)
    threading.Thread(target=server.run, daemon=True).start()
    try:
        yield url
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: server.asyncore.close_all(server._map))


@contextmanager
def running(*words):
    """Yields the process, and the first address that it prints."""
    command = [sys.executable, "-m", "swinggate_host", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process, next(found[0] for line in process.stdout if (found := re.search(r"\w+://\S+", line)))
        finally:
            process.terminate()
            try:
                process.wait(120)
            finally:
                process.kill()


def wait_for(page, expression):
    """Playwright's own wait needs `eval`, which the page forbids."""
    wait_until(lambda: page.evaluate(expression))


def traces(page, name, plot=0):
    """As a plot was given it to draw."""
    return page.evaluate("([name, at]) => allPlots()[at].drawn.traces.find((t) => t.name === name)", [name, plot])


def outlines(page, name, plot=0):
    """The corners of each line or area of that name that is on the screen, as a time and pixels from the top."""
    paths = page.locator(".plot").nth(plot).locator(f"[data-name='{name}'] path[d]").all()
    frame = page.evaluate(f"allPlots()[{plot}].frame")
    start, end = frame["span"]
    runs = [run for path in paths for run in path.get_attribute("d").split("M")[1:]]
    corners = [[map(float, corner.split(",")) for corner in run.strip("Z").split("L")] for run in runs]
    return [[(start + (x - frame["left"]) / frame["pixels"] * (end - start), y) for x, y in run] for run in corners]


def shaded(page, name="gap", plot=0):
    """Each stretch's start and end."""
    times = traces(page, name, plot)["x"]
    return list(zip(times[0::5], times[2::5], strict=True))


def point_at(page, time, plot=0):
    """Moves the mouse there, and gives the tooltip's lines."""
    box = page.locator(".plot").nth(plot).bounding_box()
    page.mouse.move(box["x"] + page.evaluate(f"allPlots()[{plot}].xOf({time})"), box["y"] + 30)
    return page.locator(".plot").nth(plot).locator(".tip > *").all_inner_texts()


def drag(page, start, end):
    point_at(page, start)
    page.mouse.down()
    point_at(page, end)
    page.mouse.up()


def double_click(page):
    """Through BiDi, playwright's two clicks stay single ones."""
    plot = page.locator(".plot").first
    plot.dispatch_event("dblclick") if IS_FIREFOX else plot.dblclick()


def downloaded(page):
    """Presses the button, and gives the file's text. Through BiDi, playwright hears of no download."""
    if IS_FIREFOX:
        page.evaluate("void (URL.createObjectURL = (file) => (file.text().then((text) => (window.saved = text)), '#'))")
        page.click("#download")
        wait_for(page, "window.saved")
        return page.evaluate("window.saved")
    with page.expect_download() as download:
        page.click("#download")
    return download.value.path().read_text()
