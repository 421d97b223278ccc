"""Fetches the paper's two public files. This is the only code that uses the network for data."""

from pathlib import Path

from healthparity.runtime.errors import InputError
from healthparity.runtime.progress import say

COUNTS = "https://raw.githubusercontent.com/nytimes/covid-19-data/master/us-counties-2020.csv"
REGIONS = "https://www2.census.gov/programs-surveys/popest/datasets/2010-2019/counties/asrh/cc-est2019-alldata.csv"


def fetch(address: str, mirror: str | None) -> Path:
    """The file is kept in the user's cache. Neither publisher gives a checksum to hold it to."""
    import pooch
    from platformdirs import user_cache_path

    name = address.rpartition("/")[2]
    if mirror:
        address = f"{mirror.rstrip('/')}/{name}"
    folder = user_cache_path("healthparity", appauthor=False) / "downloads"

    def download(url: str, target: str, keeper: object) -> None:
        say(f"Downloading {url}")
        pooch.HTTPDownloader(timeout=60, chunk_size=1 << 20)(url, target, keeper)
        with Path(target).open("rb") as file:
            if file.read(200).lstrip().startswith(b"<"):
                raise OSError("the server sent a web page, not a table")

    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(address, known_hash=None, path=folder, downloader=download))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{address} could not be downloaded: {error}",
            "Fetch the file another way, and give it with --counts or --regions.",
        ) from None
