"""Decides which uploads may be shown as pictures."""

from typing import IO

from PIL import Image

# Raster formats only: an SVG can hold scripts. Cameras write JPEG files that Pillow calls MPO.
MEDIA_TYPES = {"PNG": "image/png", "JPEG": "image/jpeg", "GIF": "image/gif", "WEBP": "image/webp"}
MAX_PIXELS = 40_000_000


def image_type(file: IO[bytes]) -> str:
    """The media type, if the file decodes as a picture of a sensible size. The name plays no part."""
    try:
        with Image.open(file, formats=list(MEDIA_TYPES)) as image:
            if image.width * image.height > MAX_PIXELS:
                return ""
            image.load()
            return MEDIA_TYPES["JPEG" if image.format == "MPO" else str(image.format)]
    except Exception:  # Pillow's decoders raise many kinds of error on damaged files.
        return ""
