"""Parses and builds the XML of SOAP envelopes and WITSML documents. Namespaces are ignored when parsing."""

from xml.etree.ElementTree import Element, ParseError, SubElement, TreeBuilder, XMLParser


class _LocalNameBuilder(TreeBuilder):
    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        return super().start(tag.rpartition("}")[2], attributes)

    def end(self, tag: str, /) -> Element:
        return super().end(tag.rpartition("}")[2])

    def doctype(self, *_declaration: object) -> None:
        raise ParseError("a DOCTYPE is not allowed")


def parse_document(text: str | bytes) -> Element:
    """Parse `text` into elements whose tags are local names. Raises `ParseError` if it is invalid or has a DOCTYPE."""
    parser = XMLParser(target=_LocalNameBuilder())
    try:
        parser.feed(text.lstrip())
    except (LookupError, ValueError) as error:  # an unknown encoding
        raise ParseError(str(error)) from None
    return parser.close()


def get_text(element: Element, path: str) -> str:
    """Return the stripped text at `path` below `element`, or "" if there is none."""
    return (element.findtext(path) or "").strip()


def add_children(parent: Element, **texts: str) -> Element:
    """Append a child to `parent` for each tag and text in `texts`, and return `parent`."""
    for tag, text in texts.items():
        SubElement(parent, tag).text = text
    return parent
