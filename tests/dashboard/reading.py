"""Reading a page as a person would: its text, its links and its forms."""

from html.parser import HTMLParser

ODD_NAMES = [
    "..",
    ".",
    "a/b/../c//",
    "%2F ~2F+?#&=",
    "line\r\nbreak\x00",
    '<i>"it\'s"</i> {{7*7}}',
    "שלום 店 🛒",
]


class Page(HTMLParser):
    def __init__(self, response, status=200):
        super().__init__()
        assert response.status_code == status, response.text
        self.tags, self.links, self.action, self._words, self._href = set(), [], None, [], None
        self.feed(response.text)
        self.text = " ".join(" ".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        if tag == "a":
            self._href = attributes["href"]
        if tag == "form" and attributes.get("method") == "post":
            self.action = attributes.get("action", "")

    def handle_data(self, data):
        self._words.append(data)
        if self._href:
            self.links.append((data.strip(), self._href))
            self._href = None

    def link(self, text):
        return next((href for shown, href in self.links if shown == text), None)
