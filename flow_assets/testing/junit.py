"""Test results as JUnit XML: a suite for each test, and a case for each assertion."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from flow_assets.testing.runner import AssertionOutcome, Result
from loader.project import Project
from loader.secrets import redact

_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(project: Project, results: Iterable[Result]) -> bytes:
    root, seconds = Element("testsuites", name=_text(project.name)), 0.0
    for result in results:
        if result.outcome is not AssertionOutcome.EMPTY:
            root.append(_suite(f"{project.name}.{result.name}", result))
            seconds += result.seconds
    _add_totals(root, seconds)
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _suite(name: str, result: Result) -> Element:
    suite = Element("testsuite", name=_text(name))

    def case(title: str, seconds: float = 0.0) -> Element:
        return SubElement(suite, "testcase", classname=_text(name), name=_text(title), time=f"{seconds:.3f}")

    if result.errors:
        _add_problem(case("(setup)"), "error", result.errors[0].message, "\n".join(map(str, result.errors)))
    for verdict in result.verdicts:
        element, location = case(verdict.name, verdict.seconds), verdict.assertion.origin.location
        element.attrib |= {"file": _text(str(location).rpartition(":")[0]), "line": str(location.line)}
        if not verdict.passed:
            _add_problem(element, "error" if verdict.raised else "failure", verdict.message, str(verdict.error()))
    for title in result.assertions[len(result.verdicts) :]:
        SubElement(case(title), "skipped", message="not run")
    _add_totals(suite, result.seconds)
    return suite


def _add_problem(case: Element, tag: str, message: str, details: str) -> None:
    SubElement(case, tag, message=_text(message.partition("\n")[0])).text = _text(details)


def _add_totals(element: Element, seconds: float) -> None:
    element.attrib |= {key: str(len(list(element.iter(tag)))) for key, tag in _COUNTED.items()}
    element.set("time", f"{seconds:.3f}")


def _text(text: str) -> str:
    return _NOT_IN_XML.sub(lambda match: repr(match[0])[1:-1], redact(text))
