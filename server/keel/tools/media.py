"""Images and PDFs in a form that providers accept.

A result is sent again with every later request, so one that is rejected would end the session.
The limits are Anthropic's, which are the tightest.
"""

import io
import re
from pathlib import Path

from keel.conversation.errors import ToolError
from keel.conversation.parts import Media
from keel.prompt_files import PromptFile
from keel.providers.model import Model

_prompt = PromptFile("tools/read")

LARGEST_IMAGE_FILE = 30 * 2**20
MOST_PIXELS = 50_000_000
"""Of an image that is decoded in order to be scaled down."""
LONGEST_SIDE = 2000
"""In pixels. More is rejected once a request holds over 20 images."""
MAX_IMAGE_BYTES = 3_750_000
"""5 MB in base64."""
MAX_PDF_BYTES = 10 * 2**20
MOST_PAGES = 100

_PDF = "application/pdf"
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
    _PDF: rb"%PDF-",
}


def media_type(start: bytes) -> str | None:
    return next((mime for mime, magic in _SIGNATURES.items() if re.match(magic, start)), None)


def load_media(path: Path, name: str, mime: str, model: Model) -> Media:
    """Slow: call it off the event loop."""
    with path.open("rb") as file:
        return prepare_media(Media(name, mime, file.read(LARGEST_IMAGE_FILE + 1)), model)


def prepare_media(media: Media, model: Model) -> Media:
    """Slow too."""
    name, mime = media.name, media.mime
    if not (model.pdfs if mime == _PDF else model.images):
        raise ToolError(_prompt("media-not-taken", path=name, mime=mime))
    largest = MAX_PDF_BYTES if mime == _PDF else LARGEST_IMAGE_FILE
    if len(media.data) > largest:
        raise ToolError(_prompt("media-too-large", path=name, megabytes=largest // 2**20))
    try:
        return _checked_pdf(media) if mime == _PDF else _fitted_image(media)
    except (ToolError, ImportError):
        raise
    except Exception as error:  # On damaged input, both parsers raise errors of many kinds.
        raise ToolError(_prompt("media-damaged", path=name, mime=mime)) from error


def _checked_pdf(media: Media) -> Media:
    from pypdf import PdfReader

    reader = PdfReader(io.BytesIO(media.data))
    if reader.is_encrypted:
        raise ToolError(_prompt("pdf-encrypted", path=media.name))
    if not 0 < (pages := len(reader.pages)) <= MOST_PAGES:
        raise ToolError(_prompt("pdf-pages", path=media.name, pages=pages, most=MOST_PAGES))
    return media


def _fitted_image(media: Media) -> Media:
    from PIL import Image, ImageOps

    with Image.open(io.BytesIO(media.data)) as image:
        if image.width * image.height > MOST_PIXELS:
            raise ToolError(
                _prompt("too-many-pixels", path=media.name, millions=MOST_PIXELS // 10**6)
            )
        image.load()
        # OpenAI takes no animated GIF.
        still = not getattr(image, "is_animated", False)
        if still and max(image.size) <= LONGEST_SIDE and len(media.data) <= MAX_IMAGE_BYTES:
            return media
        fitted = ImageOps.exif_transpose(image).convert("RGBA")
    side, mime = LONGEST_SIDE, "image/jpeg" if media.mime == "image/jpeg" else "image/png"
    if mime == "image/jpeg":
        fitted = fitted.convert("RGB")
    while True:
        fitted.thumbnail((side, side))
        fitted.save(encoded := io.BytesIO(), mime.removeprefix("image/"))
        if encoded.tell() <= MAX_IMAGE_BYTES:
            return Media(media.name, mime, encoded.getvalue())
        side = max(fitted.size) * 2 // 3
