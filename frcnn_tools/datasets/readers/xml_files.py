"""Parses an XML file, in the encoding that it declares."""

from lxml import etree

from ...errors import FrcnnError
from ...files.text import read_bytes

Element = etree._Element
# lxml's own default is to refuse entities that point outside the file, and runaway ones.
_PARSER = etree.XMLParser(remove_blank_text=True, remove_comments=True, remove_pis=True, collect_ids=False)


def parse_xml(file: str, limit: int) -> Element:
    """The root, without namespaces."""
    try:
        root = etree.fromstring(read_bytes(file, limit).lstrip(), _PARSER)
    except etree.XMLSyntaxError as error:
        raise FrcnnError(f"{file}: not readable XML: {error.msg}") from None
    if "}" in root.tag:
        for element in root.iter("*"):
            element.tag = element.tag.rpartition("}")[2]
    return root


def number_in(text: str | None, what: str) -> float:
    """Raises ValueError, naming `what`."""
    try:
        return float(text or "")
    except ValueError:
        raise ValueError(f"{what} is {f'{text[:40]!r}, not a number' if text else 'missing'}") from None
