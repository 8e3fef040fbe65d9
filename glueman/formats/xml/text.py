"""Escaping for XML that is built from strings."""


def escape_text(text: str) -> str:
    """Escape `text` as element content, including carriage returns, which a parser would convert to line feeds."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("\r", "&#13;")
