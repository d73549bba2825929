"""Builds XML and HTML as trees, in which text can only ever be text."""

from xml.etree.ElementTree import Element, SubElement

from anymetal.report.formats import printable


def child(parent: Element, tag: str, text: object = "", **attributes: object) -> Element:
    """An attribute that is a Python keyword ends in an underscore."""
    element = SubElement(parent, tag, {name.rstrip("_"): printable(str(value)) for name, value in attributes.items()})
    element.text = printable(str(text))
    return element
