"""Another command on the same data, ready to copy."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from healthparity.runtime.options import flag_name
from healthparity.runtime.record import current_record


def command_line(command: str, kept: Sequence[str], changed: Mapping[str, object]) -> str:
    """With the running command's values of the options `kept`. Nothing, if it read no file.

    The file is named without its folder, which can hold the user's name.
    """
    record = current_record()
    if "data" not in record.settings:
        return ""
    words = [Path(record.settings["data"]).name]
    for key, values in {**{key: record.settings.get(key) for key in kept}, **changed}.items():
        flag = flag_name(key)
        for value in values if isinstance(values, list) else [values]:
            if value is True:
                words.append(flag)
            elif value is not None and value is not False:
                words += [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
    return f"healthparity {command} {shlex.join(words)}"
