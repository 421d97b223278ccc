"""Charts as files for a paper, and the script that draws them in a page."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import vl_convert
from platformdirs import user_cache_path

from healthparity.report.parts import Section
from healthparity.report.style import CONFIG
from healthparity.runtime.errors import InputError
from healthparity.runtime.progress import track


def figure_files(sections: Sequence[Section], kind: str) -> dict[str, bytes]:
    """Every chart drawn as svg, png or pdf, under a numbered path made from its title."""
    if kind not in ("svg", "png", "pdf"):
        raise InputError(f"Figures cannot be {kind!r}.", "Choose svg, png or pdf.")
    charts = [chart for section in sections for chart in section.charts]
    files = {}
    for i, chart in enumerate(track(charts, "Drawing figures", len(charts)), 1):
        size = {} if "facet" in chart.spec else {"width": 700 if chart.wide else 380}
        spec = {**size, **chart.complete(), "title": chart.title, "config": CONFIG}
        options = {"scale": 3} if kind == "png" else {}
        drawn = getattr(vl_convert, f"vegalite_to_{kind}")(spec, allowed_base_urls=[], **options)
        name = re.sub(r"[^a-z0-9]+", "-", chart.title.lower()).strip("-")[:70]
        files[f"figures/{i:02}-{name}.{kind}"] = drawn.encode() if kind == "svg" else drawn
    return files


@cache
def chart_script() -> str:
    """Vega, Vega-Lite and Vega-Embed. Bundling them takes a second, so the result is kept."""
    version = getattr(vl_convert, "__version__", "")
    kept = user_cache_path("healthparity", appauthor=False) / f"vega-{version}.js"
    with suppress(OSError):
        return kept.read_text("utf-8")
    script = vl_convert.javascript_bundle().replace("</script", "<\\/script")  # type: ignore[call-arg]
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        partial = kept.with_suffix(f".{os.getpid()}")
        partial.write_text(script, "utf-8")
        partial.replace(kept)
    return script
