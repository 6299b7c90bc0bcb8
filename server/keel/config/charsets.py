"""Guesses the encoding of text that is not Unicode."""

import codecs
from functools import lru_cache

# Without this list, rare code pages often tie with the right one on a few accented letters.
_CANDIDATES = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("iso8859-2", "koi8-r", "cp866", "cp932", "euc-jp", "gb18030", "big5", "cp949"),
)
_ALTERNATIVE_CONFIDENCE = 0.8
"""An encoding stays possible if it scores at least this share of the best one's confidence."""


@lru_cache(maxsize=64)
def likely_encodings(data: bytes) -> tuple[str, ...]:
    """Return the names of the codecs that explain `data` about equally well, the best first."""
    import chardet

    results = chardet.detect_all(
        data, ignore_threshold=True, include_encodings=_CANDIDATES, compat_names=False
    )
    threshold = results[0]["confidence"] * _ALTERNATIVE_CONFIDENCE
    return tuple(
        codecs.lookup(result["encoding"]).name
        for result in results
        if result["encoding"] and result["confidence"] >= threshold
    )
