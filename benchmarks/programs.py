"""The programs that are timed: this checkout, the first release and the rivals."""

import io
import re
import subprocess
import sys
import sysconfig
import tarfile
import venv
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.processes import CaseError, Timing, run

ROOT = Path(__file__).resolve().parent.parent
RIVALS = ROOT / "benchmarks" / "rivals"
DBT = ROOT / ".tools" / "dbt" / "bin" / "dbt"
RELEASE = "c318c4b"
ON_SPARK = ("--engine", "spark")


@dataclass(frozen=True)
class Version:
    """One version of flow-assets."""

    source: Path
    python: Path

    @property
    def weather_project(self) -> Path:
        return self.source / "weather_project"

    @property
    def words(self) -> list[str]:
        return [str(self.python), "-m", "flow_assets"]

    def variables(self, home: Path) -> dict[str, str]:
        state = str(home / ".state")
        return {"FLOW_ASSETS_HOME": state, "PYTHONPATH": str(self.source), "PYSPARK_PYTHON": str(self.python)}


CURRENT = Version(ROOT, Path(sys.executable))


@dataclass(frozen=True)
class Workspace:
    """A project with a folder of its own, which takes its output and state."""

    version: Version
    project: Path
    home: Path
    variables: dict[str, object] = field(default_factory=dict)

    @property
    def words(self) -> list[str]:
        variables = {"basedir": self.home} | self.variables
        defined = (word for name, value in variables.items() for word in ("-D", f"{name}={value}"))
        return [*self.version.words, "-f", str(self.project), *defined]

    def run(self, *words: object, **variables: str) -> Timing:
        return run(*self.words, *words, folder=self.home, **self.version.variables(self.home), **variables)


def engines(build: Timing) -> Counter[str]:
    """Counts the targets of each engine in the closing table of a build."""
    header = re.search(r"(?m)^target\b.*?\b(engine)\b.*\n", build.output)
    if not header:
        raise CaseError(f"the closing table names no engine:\n{build.output[-1500:]}")
    column, lines = header.start(1) - header.start(), build.output[header.end() :].splitlines()
    return Counter(found[0].lower() for line in lines if (found := re.match(r"\w+|-", line[column:])))


def release(tools: Path) -> Version:
    """Exports the first release with its own PySpark, unless that is done. All other packages are shared with it.

    It gets a virtual environment, since `engine prepare` keeps one archive in each.
    """
    folder = tools / RELEASE
    version, installed = Version(folder / "source", folder / "bin" / "python"), folder / ".installed"
    if not installed.exists():
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
        if archive.returncode:
            raise CaseError(f"cannot export {RELEASE}, which needs a full clone: {archive.stderr.decode()}")
        venv.create(folder, clear=True, symlinks=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(version.source, filter="data")
        packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
        pinned = ["--no-deps", "--constraint", version.source / "constraints.txt"]
        run(sys.executable, "-m", "pip", "install", *pinned, "--target", packages, "pyspark", folder=folder)
        (packages / "shared.pth").write_text(sysconfig.get_path("purelib"))
        installed.touch()
    return version


def script(name: str, *words: object, folder: Path) -> Timing:
    return run(sys.executable, RIVALS / f"{name}_script.py", *words, folder=folder, PYSPARK_PYTHON=sys.executable)


def dbt(source: Path, output: Path, year: int) -> Timing:
    """Builds and tests the weather job with dbt-duckdb."""
    if not DBT.exists():
        raise CaseError(f"{DBT} is missing. `make bench` installs it.")
    for table in (f"measurements/year={year}", "stations", f"aggregates/year={year}"):
        (output / table).mkdir(parents=True)
    project = ["--project-dir", RIVALS / "dbt", "--profiles-dir", RIVALS / "dbt"]
    state = ["--target-path", output / ".target", "--log-path", output / ".logs"]
    return run(DBT, "build", *project, *state, folder=output, SOURCE=str(source), OUTPUT=str(output), YEAR=str(year))
