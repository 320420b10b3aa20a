"""What a page or a file says to people, and the words that a project without a call has no use for."""

import re
from html.parser import HTMLParser

ABOUT_CALLS = re.compile(
    r"\b(fung\w+|tinea|hypha\w*|(?-i:PAS)|nails?|positives?|negatives?|call(s|ed|ing)?|undetermined|not asked"
    r"|thresholds?|sensitivity|targets?|screening|saved time|poisson|suspicious)\b",
    re.IGNORECASE,
)
SHOWN_ATTRIBUTES = ("title", "placeholder", "aria-label", "alt", "label", "data-confirm", "data-heading")


class PageText(HTMLParser):
    """The text of a page, with its tooltips and whatever is hidden at first. `without` is the id of a `details`."""

    def __init__(self, html, without=""):
        super().__init__()
        self.pieces = []
        self._without = without
        self._skipped_tag = None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        if not self._skipped_tag and (tag in ("script", "style") or attributes.get("id", object()) == self._without):
            self._skipped_tag = tag
        for name in SHOWN_ATTRIBUTES:
            self.handle_data(attributes.get(name) or "")

    def handle_endtag(self, tag):
        if tag == self._skipped_tag:
            self._skipped_tag = None

    def handle_data(self, data):
        if not self._skipped_tag and data.strip():
            self.pieces.append(" ".join(data.split()))


def about_calls(pieces):
    return {piece for piece in pieces if ABOUT_CALLS.search(piece)}
