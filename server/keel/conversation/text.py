"""Text as it has to be before it is stored or sent."""

BYTES_PER_TOKEN = 4


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which UTF-8 cannot carry, and joins pairs that arrived split."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def estimate_tokens(text: str | bytes) -> int:
    size = len(text) if isinstance(text, bytes) or text.isascii() else len(text.encode())
    return -(-size // BYTES_PER_TOKEN)


def middle_cut(text: str, most: int, mark: str) -> str:
    """Keeps about `most` characters, from the two ends."""
    if len(text) <= most:
        return text
    half = max(most - len(mark), 2) // 2
    return f"{text[:half]}{mark}{text[-half:]}"
