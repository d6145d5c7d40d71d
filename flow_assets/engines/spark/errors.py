"""Finds the few words that matter in a Spark error."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from flow_assets.common.disk_space import lack_of_room
from flow_assets.common.errors import BuildError, LostValue, MetastoreInUse, UnreadableInput
from flow_assets.engines.fallback import NeedsSpark
from flow_assets.storage.s3_cache import origin_of
from loader.errors import FlowAssetsError, located
from loader.models import Origin
from loader.resources import normalize_uri
from loader.secrets import redact

LENIENT_HINT = "With --lenient (or 'lenient: true' in assets.yml) this is a counted warning instead."
_FILE = re.compile(r"(?:while reading file|footer for file:?) (\S+?)\.?(?:\s|$)")
_CAUSE = re.compile(r"^(?:Caused by: |: |\()(?:[\w$]+\.)+(\w*(?:Exception|Error)\w*)\)?:? ?(.*)", re.MULTILINE)
_NO_FOLDER = re.compile(r"Mkdirs failed to create file:(.*) \(exists=")
_MALFORMED = re.compile(r"MALFORMED_(RECORD_IN_PARSING|CSV_RECORD)")
_PYTHON_TRACE = re.compile(r"Traceback \(most recent call last\):\n((?:[ \t].*\n)+)(.*)")
_PYTHON_FRAME = re.compile(r'File "(.*)", line (\d+)')
_LIBRARY = re.compile(r"/lib(64)?/python3|/pyspark(\.zip)?/|^<")
_STOP = re.compile(
    r"\[(?:USER_RAISED_EXCEPTION|INVALID_FORMAT.MISMATCH_INPUT)\].*?<lost>(.*?)<remedy>(.*?)</lost>", re.DOTALL
)
_LONGEST = 400


def stop_marks(remedy: str) -> tuple[str, str]:
    """What stands before and after the message of a `raise_error` that is to be explained as a lost value."""
    return "<lost>", f"<remedy>{remedy}</lost>"


def stop_in(text: str) -> str | None:
    """The message between the stop marks, with them, in the text of an error."""
    found = re.search("<lost>.*?<remedy>.*?</lost>", text, re.DOTALL)
    return found and found[0]


def is_spark_error(error: BaseException) -> bool:
    return type(error).__module__.partition(".")[0] in ("pyspark", "py4j", "grpc")


def is_closed_session(error: BaseException) -> bool:
    return is_spark_error(error) and "[INVALID_HANDLE.SESSION_" in _full_text(error)


def _is_lost_spark(error: Exception) -> bool:
    if isinstance(error, ConnectionError) or type(error).__name__ in ("Py4JError", "Py4JNetworkError"):
        return True
    return is_spark_error(error) and bool(re.search(r"RETRIES_EXCEEDED|StatusCode\.UNAVAILABLE", _full_text(error)))


def explain(error: Exception) -> FlowAssetsError:
    if isinstance(error, FlowAssetsError):
        return error
    if _is_lost_spark(error):
        return BuildError("Spark stopped unexpectedly", hint="The system may have ended it for lack of memory.")
    if is_closed_session(error):
        hint = "Try again. If it was only idle, raise spark.connect.session.manager.defaultSessionTimeout there."
        return BuildError("the Spark Connect server has closed the session", hint=hint)
    # Before any of it is cut, after which a secret would no longer be found.
    text = redact(_full_text(error))
    if "XSDB6" in text or "Another instance of Derby" in text:
        return MetastoreInUse()
    if type(error).__name__ == "PythonException" and (traces := _PYTHON_TRACE.findall(text)):
        return _worker_error(*traces[-1])
    if stop := _STOP.search(text):
        return LostValue(_shorten(stop[1].replace("\n", r"\n")), hint=f"{stop[2]} {LENIENT_HINT}")
    causes = [message or name for name, message in _CAUSE.findall(text)]
    cause = _shorten(causes[-1] if causes else text)
    if unknown := re.search(r"Failed to find (?:the )?data source: (\S+?)\.?(?:\s|$)", text):
        return BuildError(f"Spark has no format '{unknown[1]}'", hint="Check the name, or add its jar to spark.jars.")
    if file := _FILE.search(text):
        return _unreadable(file_uri(file[1]), cause, is_malformed=bool(_MALFORMED.search(text)))
    if "INVALID_JSON_RECORD_TYPE" in text or "Malformed records are detected in schema inference" in text:
        return UnreadableInput(cause)
    if cause.endswith("UnknownReason"):
        hint = "Run with -X to see it. To have it here, name the JDBC driver or other library in spark.jars."
        return BuildError("a task failed with an error that Spark could not pass on", hint=hint)
    if (folder := _NO_FOLDER.search(text)) and (reason := lack_of_room(Path(folder[1]))):
        return BuildError(f"Spark could not create {folder[1]}: {reason}")
    if "[TASK_WRITE_FAILED]" in text and causes:
        return BuildError(f"Spark could not write the rows: {cause}")
    if not is_spark_error(error):
        return BuildError(f"{type(error).__name__}: {_shorten(text)}", hint="Run with -X for the trace.")
    return BuildError(_shorten(text) if text.startswith("[") else cause)


def file_uri(spelled: str) -> str:
    """Converts a file name from a Spark message to our URI."""
    return origin_of(normalize_uri(unquote(spelled)))


def _unreadable(path: str, cause: str, is_malformed: bool) -> UnreadableInput:
    if is_malformed:
        error = UnreadableInput(f"{path} has a row that does not fit the schema: {cause}", hint=LENIENT_HINT)
    else:
        error = UnreadableInput(f"cannot read {path}: {cause}", hint="If the file is damaged, replace or remove it.")
    error.path, error.cause = path, cause
    return error


def _worker_error(frames: str, problem: str) -> BuildError:
    """What a UDF raised, at the innermost line that is no library's."""
    own = [f"{path}:{line}" for path, line in _PYTHON_FRAME.findall(frames) if not _LIBRARY.search(path)]
    return BuildError(f"{own[-1] if own else 'a Python worker failed'}: {_shorten(problem)}")


def _full_text(error: BaseException) -> str:
    try:
        trace = error.getStackTrace() if hasattr(error, "getStackTrace") else getattr(error, "_stackTrace", None)
        return f"{error}\n{trace or ''}".strip()
    except Exception:
        # Py4J asks the JVM for the text, and that may be gone.
        return type(error).__name__


def _shorten(text: str) -> str:
    line = re.sub(r"\s*SQLSTATE: \w+.*", "", text.strip().split("\n")[0])
    return line if len(line) <= _LONGEST else line[:_LONGEST] + "..."


@contextmanager
def attributed(origin: Origin) -> Iterator[None]:
    """Blame errors from the block on a definition."""
    with located(origin.location, origin.entity):
        try:
            yield
        except NeedsSpark as needs:
            needs.location = needs.location or origin.location
            raise
        except Exception as error:
            if is_spark_error(error):
                raise explain(error) from error
            raise
