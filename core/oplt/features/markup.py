"""The text of HTML, for the setting `strip_html`."""


def strip_html(text: str) -> str:
    """What a reader of the HTML would see: no tags, styles or scripts, and entities decoded.

    >>> strip_html('<style>p {color: red}</style><p>my&nbsp;insurance</p><p>R&amp;D</p>').split()
    ['my', 'insurance', 'R&D']
    """
    if "<" not in text and "&" not in text:
        return text
    import html_text  # It loads lxml, which most models never need.

    return html_text.extract_text(text)
