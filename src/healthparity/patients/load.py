"""Opens a saved model or threshold rule."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.options import FilePath

if TYPE_CHECKING:
    from healthparity.patients.saved import Saved


def load_model(path: FilePath) -> "Saved":
    """Open a `model.json`, a `rule.json` or a `recalibration.json`.

    Its `.predict(data)` gives a frame of results. The file is plain data, so loading it never
    runs code.
    """
    import json

    from pydantic import Field, TypeAdapter, ValidationError

    from healthparity.patients.recalibrate.saved import RecalibratedRisk
    from healthparity.patients.saved import SAVED_FORMAT
    from healthparity.patients.study.export.model import ScreeningModel
    from healthparity.patients.thresholds.rule import ThresholdRule
    from healthparity.tables.files import file_bytes

    raw = file_bytes(path)
    remedy = (
        "Give a model.json from study, a rule.json from thresholds, or a recalibration.json from "
        "recalibrate."
    )

    def each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise InputError(f"{path} has the key {quoted(key)} twice.", "Remove one.")
        return dict(pairs)

    try:
        content = json.loads(raw, object_pairs_hook=each_key_once)
        version = int(content["format"])
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError, OverflowError):
        raise InputError(f"{path} is not a saved model or rule.", remedy) from None
    if version > SAVED_FORMAT:
        raise InputError(
            f"{path} has format {version}, from a newer healthparity.", "Upgrade healthparity."
        )
    kinds: Any = Annotated[
        ThresholdRule | ScreeningModel | RecalibratedRisk, Field(discriminator="kind")
    ]
    try:
        saved: Saved = TypeAdapter(kinds).validate_python(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{path} is not a sound model or rule: {'.'.join(map(str, first['loc']))}: "
            f"{first['msg']}.",
            remedy,
        ) from None
    return saved
