"""The results of a test suite as JUnit XML."""

from xml.etree import ElementTree

from anymetal.jobs.suites.results import Status, SuiteResult
from anymetal.report import suites
from anymetal.report.markup import as_xml, child

_TAGS = {Status.FAIL: "failure", Status.ERROR: "error", Status.SKIP: "skipped"}


def render(results: SuiteResult) -> str:
    root = ElementTree.Element("testsuites")
    suite = child(
        root,
        "testsuite",
        name=results.name,
        tests=len(results.cases),
        failures=results.count(Status.FAIL),
        errors=results.count(Status.ERROR),
        skipped=results.count(Status.SKIP),
        time=f"{sum(case.wall_seconds for case in results.cases):.3f}",
    )
    properties = child(suite, "properties")
    child(properties, "property", name="device", value=results.device)
    child(properties, "property", name="device_description", value=results.device_description)
    for case in results.cases:
        element = child(suite, "testcase", name=case.name, classname=results.name, time=f"{case.wall_seconds:.3f}")
        if case.status != Status.PASS:
            text = "\n".join(suites.problems(case))
            child(element, _TAGS[case.status], text, message=text.partition("\n")[0])
        if remarks := suites.remarks(case, is_verbose=True):
            child(element, "system-out", "\n".join(remarks))
    return as_xml(root)
