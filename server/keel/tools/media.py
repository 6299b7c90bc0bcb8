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

MAX_IMAGE_FILE_BYTES = 30 * 2**20
MAX_PIXELS = 50_000_000
"""An image has to be decoded to be scaled down, so its pixel count is limited."""
MAX_IMAGE_SIDE = 2000
"""Anthropic rejects a side of more pixels than this once a request holds over 20 images."""
MAX_IMAGE_BYTES = 3_750_000
"""This is 5 MB once it is encoded in base64."""
MAX_PDF_BYTES = 10 * 2**20
MAX_PDF_PAGES = 100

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
    """Read and prepare an image or PDF. This is slow, so call it off the event loop."""
    with path.open("rb") as file:
        return prepare_media(Media(name, mime, file.read(MAX_IMAGE_FILE_BYTES + 1)), model)


def prepare_media(media: Media, model: Model) -> Media:
    """Check a PDF, or scale an image to fit. This is slow, so call it off the event loop."""
    name, mime = media.name, media.mime
    if not (model.pdfs if mime == _PDF else model.images):
        raise ToolError(_prompt("media-not-taken", path=name, mime=mime))
    max_bytes = MAX_PDF_BYTES if mime == _PDF else MAX_IMAGE_FILE_BYTES
    if len(media.data) > max_bytes:
        raise ToolError(_prompt("media-too-large", path=name, megabytes=max_bytes // 2**20))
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
    if not 0 < (pages := len(reader.pages)) <= MAX_PDF_PAGES:
        raise ToolError(_prompt("pdf-pages", path=media.name, pages=pages, most=MAX_PDF_PAGES))
    return media


def _fitted_image(media: Media) -> Media:
    from PIL import Image, ImageOps

    with Image.open(io.BytesIO(media.data)) as image:
        if image.width * image.height > MAX_PIXELS:
            millions = MAX_PIXELS // 10**6
            raise ToolError(_prompt("too-many-pixels", path=media.name, millions=millions))
        image.load()
        # OpenAI takes no animated GIF.
        is_still = not getattr(image, "is_animated", False)
        if is_still and max(image.size) <= MAX_IMAGE_SIDE and len(media.data) <= MAX_IMAGE_BYTES:
            return media
        fitted = ImageOps.exif_transpose(image).convert("RGBA")
    side, mime = MAX_IMAGE_SIDE, "image/jpeg" if media.mime == "image/jpeg" else "image/png"
    if mime == "image/jpeg":
        fitted = fitted.convert("RGB")
    while True:
        fitted.thumbnail((side, side))
        fitted.save(encoded := io.BytesIO(), mime.removeprefix("image/"))
        if encoded.tell() <= MAX_IMAGE_BYTES:
            return Media(media.name, mime, encoded.getvalue())
        side = max(fitted.size) * 2 // 3
