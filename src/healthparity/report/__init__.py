"""A `Result` as a page, files and terminal text, and back from its files."""

from healthparity.report.folder import save
from healthparity.report.html import as_notebook_html
from healthparity.report.terminal import as_text

__all__ = ["as_notebook_html", "as_text", "save"]
