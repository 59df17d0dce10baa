"""JUnit XML, for the tools that show test results. A failure is a regression or a missed threshold."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from caliper_ci.report.changed_skills import does_not_load, lacks_evals
from caliper_ci.report.escape import one_line, printable
from caliper_ci.report.rows import TaskRow, ThresholdRow
from caliper_ci.results.result import Result, Status, SuiteResult, ThresholdState

COUNTED_TAGS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render_junit(result: Result) -> str:
    root = Element("testsuites", name="caliper-ci")
    for suite in result.suites:
        root.append(_suite(suite))
    failing = [skill for skill in result.changed_skills if skill.fails]
    if result.problems or result.skipped or failing:
        run = SubElement(root, "testsuite", name="caliper-ci")
        for skill in failing:
            case = SubElement(run, "testcase", classname="caliper-ci", name=one_line(skill.name))
            SubElement(case, "failure", message=one_line(lacks_evals([skill]) or does_not_load([skill])))
        for kind, problems in (("error", result.problems), ("skipped", result.skipped)):
            for problem in problems:
                name = one_line(problem.place or "run")
                case = SubElement(run, "testcase", classname="caliper-ci", name=name)
                SubElement(case, kind, message=one_line(str(problem)))
    for element in (*root, root):
        for attribute, tag in COUNTED_TAGS.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(suite: SuiteResult) -> Element:
    element = Element("testsuite", name=one_line(f"{suite.spec} ({suite.model})"))

    def add_case(name: str, **attributes: str) -> Element:
        place = {"classname": one_line(suite.title), "file": one_line(suite.spec)}
        return SubElement(element, "testcase", place | {"name": one_line(name)} | attributes)

    for task in suite.tasks:
        row = TaskRow(suite, task)
        case = add_case(task.name, time=str(task.head.seconds or 0))
        if task.status is Status.REGRESSED and not suite.accepted:
            message = one_line(f"{row.base} → {row.head}; likely {row.cause}")
            failure = SubElement(case, "skipped" if suite.only_informs else "failure", message=message)
            if task.diagnosis:
                failure.text = printable(task.diagnosis.reason)
        elif task.status is Status.UNMEASURED:
            SubElement(case, "skipped", message=one_line(task.note))
        elif task.lost_checks:
            SubElement(case, "skipped", message=one_line(f"Not graded: {', '.join(task.lost_checks)}"))
    for threshold in suite.thresholds:
        bar = ThresholdRow(suite.skill, threshold)
        case = add_case(f"threshold {threshold.name}: {bar.bar}")
        if threshold.state is ThresholdState.MISSED:
            SubElement(case, "failure", message=one_line(bar.measured))
        elif threshold.measured is None or threshold.state is ThresholdState.UNMEASURED:
            SubElement(case, "skipped", message=one_line(bar.measured))
    return element
