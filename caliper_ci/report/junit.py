"""JUnit XML, for the tools that show test results. A failure is a regression or a missed threshold."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from caliper_ci.report.escape import one_line, printable
from caliper_ci.report.rows import TaskRow, ThresholdRow
from caliper_ci.results.result import Result, Status, SuiteResult, ThresholdState


def render_junit(result: Result) -> str:
    root = Element("testsuites", name="caliper-ci")
    for suite in result.suites:
        root.append(_suite(suite))
    if result.problems or result.skipped:
        run = SubElement(root, "testsuite", name="caliper-ci")
        for kind, problems in (("error", result.problems), ("skipped", result.skipped)):
            for problem in problems:
                case = SubElement(
                    run, "testcase", classname="caliper-ci", name=one_line(problem.place or "run")
                )
                SubElement(case, kind, message=one_line(str(problem)))
    for element in (*root, root):
        counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        element.attrib |= {name: str(len(element.findall(f".//{tag}"))) for name, tag in counted.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(suite: SuiteResult) -> Element:
    element = Element("testsuite", name=one_line(f"{suite.spec} ({suite.model})"))
    shared = {"classname": one_line(suite.skill), "file": one_line(suite.spec)}
    for task in suite.tasks:
        row = TaskRow(suite, task)
        case = SubElement(
            element, "testcase", shared, name=one_line(task.name), time=str(task.head.seconds or 0)
        )
        if task.status is Status.REGRESSED and not suite.accepted:
            failure = SubElement(
                case, "failure", message=one_line(f"{row.base} → {row.head}; likely {row.cause}")
            )
            failure.text = printable(task.diagnosis.reason) if task.diagnosis else None
        elif task.status is Status.UNMEASURED:
            SubElement(case, "skipped", message=one_line(task.note))
    for threshold in suite.thresholds:
        bar = ThresholdRow(suite.skill, threshold)
        case = SubElement(
            element, "testcase", shared, name=one_line(f"threshold {threshold.name}: {bar.bar}")
        )
        if threshold.state is ThresholdState.MISSED:
            SubElement(case, "failure", message=one_line(bar.measured))
        elif threshold.state in (ThresholdState.UNMEASURED, ThresholdState.NOT_APPLICABLE):
            SubElement(case, "skipped", message=one_line(bar.measured))
    return element
