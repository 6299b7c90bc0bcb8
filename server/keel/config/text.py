"""Files that people write for Keel (rules, skills, settings), as text."""

from pathlib import Path

import charset_normalizer


def read_text(path: Path) -> str:
    """With LF line ends. Raises `OSError`, whose message names the cause."""
    data = path.read_bytes()
    try:
        text = data.decode("utf-8-sig")  # Given the chance, a guess garbles ticks and box drawing.
    except UnicodeDecodeError:
        if (guess := charset_normalizer.from_bytes(data).best()) is None:
            raise OSError("it is not text") from None
        text = str(guess)
    return text.replace("\r\n", "\n")
