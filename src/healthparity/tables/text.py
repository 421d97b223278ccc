"""When two spellings mean the same thing."""

import re
import unicodedata

from healthparity.runtime.record import assume

# What exports and spreadsheets write where a number is missing, in lower case.
MISSING_MARKERS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "\\n", "none", "<na>", "nat", "missing"}
    | {"?", ".", "-", "--"}
    | {"#n/a", "#na", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
)
# No group is called these, as spelt. One can be NA or None, or Null, as a blood type is.
NEVER_NAMES = frozenset(
    {"NULL", "\\N", "NaN", "nan", "<NA>", "NaT", "?", "."}
    | {marker.upper() for marker in MISSING_MARKERS if marker.startswith("#")}
)
# Words for an answer that was not given. They can be real categories too, so the user is asked.
NO_ANSWER = re.compile(
    r"\b(unknown|unk|refused|declined|pending|awaiting|missing|indeterminate|inconclusive|equivocal"
    r"|invalid|inapplicable|refusal|skip(ped)?|dk|niu|do(n.t| not) know|can(.t|not) (be|say)"
    r"|no (answer|data|result|response)|prefer not|not (in universe|known|done|tested|asked|stated"
    r"|sure|recorded|reported|measured|answered|available|applicable|ascertained))\b",
    re.IGNORECASE,
)
# What spreadsheets call a row that sums up others.
SUMMARY = r"(grand |sub-?)?totals?|sum|mean|average|median"
# After a column's name, these say whether letter case tells its labels apart.
EXACT, ANY_CASE = ":exact", ":anycase"
_WHOLE_WITH_POINT = re.compile(r"([+-]?\d+)[.,]0{1,2}")
_PADDING = " \t\r\n\x00\xa0\u200b\ufeff"


def spelled(value: object) -> str:
    """A cell as a name: trimmed, with accents restored and composed, and 12.0 as 12."""
    if type(value) is str and value.isascii() and value.isalnum():  # As most codes are.
        return value
    text = unicodedata.normalize("NFC", _restored(str(value))).strip(_PADDING).strip()
    return whole[1] if (whole := _WHOLE_WITH_POINT.fullmatch(text)) else text


def _restored(text: str) -> str:
    """A file joined from two exports can spell one group both Québec and QuÃ©bec."""
    if text.isascii():
        return text
    import ftfy

    if (restored := ftfy.fix_encoding(text)) != text:
        assume("Names that a wrong encoding had garbled, as é into Ã©, were restored.")
    return restored


def folded(value: object, *, keep_case: bool = False) -> str:
    """A key that is equal for spellings that differ only in case, spacing or a final stop."""
    text = spelled(unicodedata.normalize("NFKC", _restored(str(value))))
    text = " ".join((text if keep_case else text.casefold()).split())
    return text[:-1] if text.endswith(".") and text[-2:-1].isalpha() else text


def may_mean_missing(name: str) -> bool:
    """Whether a label reads as NA, null or a declined answer, though it could be a real value."""
    return name.lower() in ("na", "n/a", "null") or bool(NO_ANSWER.fullmatch(name))


def is_numeral(name: str) -> bool:
    """Whether the text is plain digits, with at most a minus sign and a decimal point."""
    return bool(re.fullmatch(r"-?\d+(\.\d+)?", name))


def natural_order(name: str) -> list[tuple[float, str]]:
    """A sort key that puts 2 before 10."""
    if is_numeral(name):
        return [(float(name), name)]
    parts = filter(None, re.split(r"(\d+)", name))
    return [(float(part), part) if part.isdecimal() else (float("inf"), part) for part in parts]


def without_case_rule(column: str) -> str:
    """The column that `gene:exact` or `gene:anycase` reads."""
    return column.removesuffix(EXACT).removesuffix(ANY_CASE)


def heading_key(value: object) -> str:
    """As `folded`, and "Target End Date" is target_end_date too."""
    return folded(value).replace(" ", "_")
