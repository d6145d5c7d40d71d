"""Writes made-up weather records in the format of NOAA's ISD, with a station list. The same seed gives the same files.

Usage: python generate.py FOLDER [--years 2013 2014] [--stations 40] [--rows 500] [--seed 1]
"""

import argparse
import csv
import gzip
import math
import random
import string
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

NOTICE = "GENERATED DATA. These files have the format of NOAA's ISD, but hold no real observation or station.\n"
HEADER = ["USAF", "WBAN", "STATION NAME", "CTRY", "STATE", "ICAO", "LAT", "LON", "ELEV(M)", "BEGIN", "END"]
# FIPS code, latitude and longitude. The real list has stations without a country too.
PLACES = [
    ("US", 39, -98), ("GM", 51, 10), ("NO", 64, 11), ("AS", -27, 134), ("BR", -12, -52),
    ("US", 33, -112), ("JA", 36, 138), ("CA", 56, -106), ("IN", 21, 78), ("", 0, 0),
]  # fmt: skip
ONE_UNLISTED_IN, ONE_LETTER_ID_IN = 19, 13


@dataclass(frozen=True)
class Station:
    usaf: str
    wban: str
    country: str
    latitude: float
    longitude: float
    elevation: int
    listed: bool


def make_station(number: int, chance: random.Random) -> Station:
    country, latitude, longitude = PLACES[number % len(PLACES)]
    lettered = number % ONE_LETTER_ID_IN == ONE_LETTER_ID_IN - 1
    return Station(
        usaf=f"{string.ascii_uppercase[number // 100_000]}{number % 100_000:05d}"
        if lettered
        else f"{10_010 + number:06d}",
        wban=f"{chance.randrange(3000, 95_000):05d}" if country == "US" else "99999",
        country=country,
        latitude=latitude + chance.uniform(-4, 4),
        longitude=longitude + chance.uniform(-6, 6),
        elevation=int(chance.expovariate(1 / 300)) % 4000,
        listed=number % ONE_UNLISTED_IN != ONE_UNLISTED_IN - 1,
    )


def reading(value: int, width: int, station: Station, chance: random.Random, sign: str = "") -> str:
    """A value and its quality code: missing now and then, and with the codes that real files have."""
    luck = chance.random()
    if luck < 0.04:
        return f"{sign}{'9' * width}9"
    good = "5" if station.country == "US" and luck > 0.3 else "1"
    return f"{value:{sign}0{width + len(sign)}d}{chance.choice('2367ACIMPRU') if luck < 0.06 else good}"


def record(station: Station, moment: datetime, chance: random.Random) -> str:
    season = -math.cos(2 * math.pi * (moment.timetuple().tm_yday - 15) / 365) * station.latitude / 4
    daytime = -4 * math.cos(2 * math.pi * (moment.hour + station.longitude / 15 - 3) / 24)
    mean = 28 - 0.0065 * station.latitude**2 - station.elevation / 200
    temperature = round(10 * min(55.0, mean + season + daytime + chance.gauss(0, 3)))
    speed = min(600, round(chance.weibullvariate(45, 1.8)))
    wind = "9999C" if speed < 5 else reading(10 * chance.randint(1, 36), 3, station, chance) + "N"
    body = (
        f"{station.usaf}{station.wban}{moment:%Y%m%d%H%M}4{round(station.latitude * 1000):+06d}"
        f"{round(station.longitude * 1000):+07d}{chance.choice(['FM-12', 'FM-15', 'FM-15', 'AUTO '])}"
        f"{station.elevation:+05d}99999V020{wind}{reading(0 if speed < 5 else speed, 4, station, chance)}"
        f"2200019N{chance.randrange(1000, 30_000):06d}199{reading(temperature, 4, station, chance, '+')}"
        f"{reading(temperature - chance.randrange(80), 4, station, chance, '+')}{chance.randrange(9800, 10_400):05d}1"
    )
    remark = f"ADDMA1{chance.randrange(9800, 10_400):05d}1999999REMAWY009GENERATED"
    return f"{len(remark):04d}{body}{remark}\n"


def write_year(folder: Path, station: Station, year: int, rows: int, seed: int) -> None:
    chance = random.Random(f"{seed}/{station.usaf}/{year}")
    start, step = datetime(year, 1, 1), timedelta(days=365) / max(rows, 1)
    path = folder / str(year) / f"{station.usaf}-{station.wban}-{year}.gz"
    path.parent.mkdir(parents=True, exist_ok=True)
    with gzip.GzipFile(path, "wb", compresslevel=4, mtime=0) as file:
        for first in range(0, rows, 1000):
            lines = (record(station, start + step * row, chance) for row in range(first, min(first + 1000, rows)))
            file.write("".join(lines).encode())


def write_station_list(folder: Path, stations: Sequence[Station], years: Sequence[int]) -> None:
    (folder / "isd-history").mkdir(parents=True, exist_ok=True)
    with (folder / "isd-history" / "isd-history.csv").open("w", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerow(HEADER)
        for s in filter(lambda station: station.listed, stations):
            place = (
                [f"{s.latitude:+07.3f}", f"{s.longitude:+08.3f}", f"{s.elevation:+07.1f}"] if s.country else [""] * 3
            )
            span = [f"{min(years)}0101", f"{max(years)}1231"]
            writer.writerow([s.usaf, s.wban, f"GENERATED {s.usaf}", s.country, "", "", *place, *span])


def generate(
    folder: Path, years: Sequence[int] = (2013, 2014, 2015), stations: int = 40, rows: int = 500, seed: int = 1
) -> None:
    """`rows` is per station and year. The folder appears whole or not at all, and must not hold anything yet."""
    if folder.exists() and any(folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty")
    chance = random.Random(seed)
    made = [make_station(number, chance) for number in range(stations)]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".generating-") as scratch:
        draft = Path(scratch, "isd")
        write_station_list(draft, made, years)
        (draft / "GENERATED.txt").write_text(NOTICE)
        for year in years:
            for station in made:
                write_year(draft, station, year, rows, seed)
        draft.rename(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=NOTICE)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--years", type=int, nargs="+", default=[2013, 2014, 2015])
    parser.add_argument("--stations", type=int, default=40, help="one file per station and year")
    parser.add_argument("--rows", type=int, default=500, help="per file")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    try:
        generate(**vars(options))
    except OSError as error:
        sys.exit(f"error: {error}")
    print(f"Generated {len(options.years) * options.stations * options.rows:,} records in {options.folder}")


if __name__ == "__main__":
    main()
