"""Texts that differ only by case, surrounding spaces or the Unicode form of their accents."""

import unicodedata
from collections.abc import Mapping

from separatrix.findings import Finding, quoted


def plain_spelling(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip()).casefold()


def usual_spellings(counts: Mapping[str, float]) -> dict[str, str]:
    """Map each spelling that is not the commonest of its kind to the one that is."""
    usual: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: -counts[text]):
        usual.setdefault(plain_spelling(text), text)
    return {text: usual[plain_spelling(text)] for text in counts if usual[plain_spelling(text)] != text}


def other_accent_forms(text: str) -> set[str]:
    return set() if text.isascii() else {unicodedata.normalize(form, text) for form in ("NFC", "NFD")} - {text}


def merged_finding(name: str, spellings: Mapping[str, str]) -> Finding:
    message = (
        f"In {name!r}, {quoted(list(spellings))} counted as {quoted(list(dict.fromkeys(spellings.values())))}, as they "
        "differ only by case, spaces or the form of an accent. To keep them apart, --allow the column."
    )
    return Finding("merged_spellings", message, (name,), levels=tuple(spellings))
