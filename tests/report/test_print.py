"""What reaches the paper."""

from dataclasses import replace

import polars as pl
import pytest
from helpers import AUDIT, people
from pages import HOSPITALS, opened, printed, squeezed

import healthparity as hp
from healthparity.report.page import Page
from healthparity.report.sections.gaps import gap_grid

pytestmark = pytest.mark.xdist_group("browser")
SITES = [*HOSPITALS, "X" * 60, *(f"Clinic {i}" for i in range(9))]
TITLE = 'A "screen" </style> \\ for signing'


@pytest.mark.parametrize(
    ("command", "paper", "signed"),
    [
        (hp.audit_classifier, "A4", ["Judged gaps", "Estimates"]),
        (hp.choose_thresholds, "Letter", ["Judged gaps", "Cut-offs", "Errors"]),
    ],
)
def test_all_that_is_signed_is_printed_readably_under_its_title(
    browser, tmp_path, command, paper, signed
):
    result = replace(command(people(n=6000, groups=SITES), **AUDIT), title=TITLE)
    with opened(browser, result.save(tmp_path), unfold=False) as page:
        assert not page.is_visible(".sign-off")
        folded = page.locator("details:not([open]) > summary").all_text_contents()
        rows = [
            row
            for title in signed
            for row in page.locator(f"[aria-label='{title}'] tbody tr").all_text_contents()
        ]
        sheets, sizes = printed(page, paper)
        assert page.locator("details:not([open]) > summary").all_text_contents() == folded
    whole = "".join(sheets)
    assert "Judged gaps" in folded and len(rows) > len(result.tables["gaps"].drop_nulls("verdict"))
    assert [row for row in rows if squeezed(row) not in whole] == []
    assert all(squeezed(text) in whole for text in (*result.findings, *result.next_steps))
    assert all(squeezed(TITLE) in sheet for sheet in sheets)
    assert "Signature" in sheets[-1] and squeezed("Site, at a threshold of 0.3") in whole
    assert [one for one in sizes if one[0] < 7] == []


def test_a_table_that_is_signed_is_not_cut_short():
    result = hp.audit_classifier(people(), **AUDIT)
    gaps = pl.concat([result.tables["gaps"].drop_nulls("verdict")] * 200)
    assert len(gap_grid(Page(result), "Judged gaps", gaps).rows) == len(gaps) > 1000
