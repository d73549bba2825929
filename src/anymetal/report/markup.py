"""Builds XML and HTML as trees, in which text can only ever be text."""

from xml.etree.ElementTree import Element, SubElement, tostring

from anymetal.report.formats import printable


def child(parent: Element, tag: str, text: object = "", **attributes: object) -> Element:
    """An attribute that is a Python keyword ends in an underscore."""
    element = SubElement(parent, tag, {name.rstrip("_"): printable(str(value)) for name, value in attributes.items()})
    element.text = printable(str(text))
    return element


def new_page(title: str, style: str) -> tuple[Element, Element]:
    """The page, and its body."""
    page = Element("html", lang="en")
    head, body = child(page, "head"), child(page, "body")
    child(head, "meta", charset="utf-8")
    child(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    child(head, "title", title)
    child(head, "style", style)
    return page, body


def as_html(page: Element) -> str:
    return f"<!DOCTYPE html>\n{tostring(page, 'unicode', method='html')}\n"
