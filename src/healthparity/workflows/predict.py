"""`predict`, as the command line runs it. In Python it is `load_model(...).predict`."""

import sys
from pathlib import Path
from typing import Annotated

from healthparity.patients import options as people
from healthparity.patients.load import load_model
from healthparity.runtime import options as common
from healthparity.runtime.errors import InputError
from healthparity.runtime.options import Option
from healthparity.runtime.progress import say
from healthparity.runtime.record import Record, recording
from healthparity.runtime.writing import locked, write_together


def predict(
    model: Annotated[str, Option("A saved model.json, rule.json or recalibration.json.", "Data")],
    data: people.Data,
    *,
    sheet: common.Sheet = None,
    missing: common.Missing = (),
    decimal: common.Decimal = None,
    out: Annotated[
        str | None, Option("The CSV file to write. The default is standard output.", "Running")
    ] = None,
    overwrite: Annotated[bool, Option("Replace earlier results in --out.", "Running")] = False,
) -> None:
    """Apply an exported model, threshold rule or recalibration to new rows.

    The result is CSV: the file's own columns, then the results.

    Example:
        healthparity predict cut-offs/rule.json new-patients.csv --out decisions.csv
    """
    from healthparity.report.csv_files import as_csv

    assert data is not None
    with recording(record := Record()):
        results = load_model(model).predict(
            data, keep=True, sheet=sheet, missing=common.listed(missing), decimal=decimal
        )
    for assumption in record.assumptions:
        say(assumption)
    content = as_csv(results)
    if out is None:
        sys.stdout.buffer.write(content)
        return
    target = Path(out).expanduser()
    with locked(target.parent):
        _refuse_a_loss(target, content, overwrite)
        write_together(target.parent, {target.name: content})


def _refuse_a_loss(target: Path, content: bytes, overwrite: bool) -> None:
    earlier = target.read_bytes() if target.is_file() else None
    if target.is_dir() or (earlier and _header(earlier) != _header(content)):
        raise InputError(
            f"{target} exists, and is not an earlier file of these results.",
            "Choose another --out file.",
        )
    if earlier and earlier != content and not overwrite:
        raise InputError(
            f"{target} holds other rows' results, which would be lost.",
            "Choose another --out file, or add --overwrite.",
        )


def _header(csv: bytes) -> bytes:
    return csv.removeprefix(b"\xef\xbb\xbf").partition(b"\n")[0]
