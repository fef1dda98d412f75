"""Small PDFs and Word documents, written by the libraries that read them."""

import io

import docx
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def pdf(*pages, password=None):
    """Each page is a text, whose lines end in newlines. One without text has a drawing."""
    writer, file = PdfWriter(), io.BytesIO()
    font = _names(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    font |= _names(Encoding="/WinAnsiEncoding")
    for text in pages:
        page, content = writer.add_blank_page(595, 842), DecodedStreamObject()
        page[NameObject("/Resources")] = _names(Font=_names(F1=font))
        lines = "".join(f"<{line.encode('cp1252').hex()}> Tj T* " for line in text.splitlines())
        content.set_data(f"0 0 9 9 re f BT /F1 9 Tf 11 TL 40 800 Td {lines}ET".encode())
        page.replace_contents(content)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(file)
    return file.getvalue()


def _names(**entries):
    values = (NameObject(one) if isinstance(one, str) else one for one in entries.values())
    return DictionaryObject(zip((NameObject(f"/{key}") for key in entries), values, strict=True))


def word(*paragraphs, edit=lambda document: None):
    document, file = docx.Document(), io.BytesIO()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    edit(document)
    document.save(file)
    return file.getvalue()
