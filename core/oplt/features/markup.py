"""The text of HTML, for the setting `strip_html`."""

import re

# As the tokeniser finds it. In HTML the line's end would become a space, and the word two.
_BROKEN_WORD = re.compile(r"(?<=\w)(?:[-\xad\u2010]|&shy;)[ \t\r]*\n[ \t\r]*(?=[^\W\d_])")


def strip_html(text: str) -> str:
    """What a reader of the HTML would see: no tags, styles or scripts, and entities decoded.

    >>> strip_html('<style>p {color: red}</style><p>my&nbsp;insurance</p><p>R&amp;D</p>').split()
    ['my', 'insurance', 'R&D']
    """
    if "<" not in text and "&" not in text:
        return text
    import html_text  # It loads lxml, which most models never need.

    return html_text.extract_text(_BROKEN_WORD.sub("", text))
