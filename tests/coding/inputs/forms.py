"""The ways in which editors and Windows save the same text."""

import codecs


def _crlf(text):
    return text.replace("\n", "\r\n")


UTF8 = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: _crlf(text).encode(),
    "bom and crlf": lambda text: _crlf(text).encode("utf-8-sig"),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "blank lines around": lambda text: f"\n \n{text}\n\t\n".encode(),
}
UTF16 = {
    "utf-16-le": lambda text: codecs.BOM_UTF16_LE + _crlf(text).encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}
NOT_UTF8 = UTF16 | {"windows-1252": lambda text: text.encode("cp1252")}
FORMS = UTF8 | NOT_UTF8
