"""Tools for tests that open a page in Chromium."""

import shutil
import subprocess
from contextlib import contextmanager
from xml.etree import ElementTree

from conftest import lacking

HOSPITALS = [
    f"University Hospitals of the {part} District NHS Foundation Trust"
    for part in ("Northern", "Southern", "Western")
]


@contextmanager
def opened(browser, path, width=1200, height=800, *, unfold=True):
    """Fails on any console message, script error, request or injected script."""
    page, problems = browser.new_page(viewport={"width": width, "height": height}), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
    page.goto(path.as_uri())
    if path.name == "report.html" and unfold:
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        page.wait_for_function(
            "() => !document.querySelector('figure:has(.download):not([data-state=drawn])')"
        )
    yield page
    assert problems == [] and page.evaluate("window.ran") is None
    page.close()


def narrowest_plot(page):
    """In pixels, without its labels."""
    return page.evaluate(
        """Math.min(...[...document.querySelectorAll(
            "figure .role-frame > g > .background, figure .cell > g > .background"
        )].filter((plot) => plot.getBBox().height)
        .map((plot) => plot.getBoundingClientRect().width))"""
    )


def printed(page, paper="A4"):
    """The text of each sheet, without white space, and the size of each piece of it in points."""
    if not shutil.which("pdftohtml"):
        lacking("needs pdftohtml, from poppler-utils")
    page.wait_for_selector("body[data-state=drawn]")
    command = ["pdftohtml", "-xml", "-i", "-stdout", "-zoom", "3", "-", "unused"]
    xml = subprocess.run(command, input=page.pdf(format=paper), capture_output=True, check=True)
    document = ElementTree.fromstring(xml.stdout)
    fonts = {font.get("id"): int(font.get("size")) / 3 for font in document.iter("fontspec")}
    sheets = [squeezed("".join(sheet.itertext())) for sheet in document.iter("page")]
    sizes = [(fonts[text.get("font")], "".join(text.itertext())) for text in document.iter("text")]
    return sheets, sizes


def squeezed(text):
    """Without white space, and with ligatures spelled out."""
    return "".join(text.split()).replace("ﬁ", "fi").replace("ﬂ", "fl").replace("ﬀ", "ff")
