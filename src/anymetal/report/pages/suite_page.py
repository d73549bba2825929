"""The results of a test suite as one web page."""

from xml.etree.ElementTree import Element

from anymetal.jobs.suites.results import CaseResult, Status, SuiteResult
from anymetal.report import suites
from anymetal.report.markup import child
from anymetal.report.pages.page import as_html, new_page

_HEADINGS = {"Case": "", "Status": "", "ms": "number", "MB": "number", "Assertions": "number", "Message": ""}


def render(results: SuiteResult) -> str:
    page, body = new_page(results.name)
    child(body, "h1", results.name)
    if results.description:
        child(body, "p", results.description)
    totals = child(body, "ul", class_="totals")
    for status in Status:
        count, word = suites.tally(results, status)
        child(child(totals, "li", class_=status if count else ""), "b", count).tail = f" {word}"
    place = f"{results.file} on {results.device} ({results.device_description})."
    child(body, "p", f"{place} {suites.coverage(results)}", class_="quiet")
    table = child(child(body, "div", class_="scrolls"), "table")
    headings, rows = child(child(table, "thead"), "tr"), child(table, "tbody")
    for heading, kind in _HEADINGS.items():
        child(headings, "th", heading, class_=kind, scope="col")
    for case in results.cases:
        _fill(child(rows, "tr"), case)
    return as_html(page)


def _fill(row: Element, case: CaseResult) -> None:
    child(child(row, "th", case.name, scope="row"), "div", case.description, class_="quiet")
    child(row, "td", case.status, class_=f"status {case.status}")
    child(row, "td", "" if case.milliseconds is None else f"{case.milliseconds:.3f}", class_="number")
    child(row, "td", suites.megabytes(case), class_="number")
    child(
        row, "td", f"{case.passed_verdicts}/{case.expected_verdicts}" if case.expected_verdicts else "", class_="number"
    )
    message, plain = child(row, "td"), suites.remarks(case, is_verbose=False)
    for text in suites.problems(case) + plain:
        child(message, "pre", text)
    if more := [text for text in suites.remarks(case, is_verbose=True) if text not in plain]:
        details = child(message, "details")
        child(details, "summary", "Details", class_="quiet")
        child(details, "pre", "\n".join(more))
