"""Pictures to and from the bytes of a frame record."""

from io import BytesIO
from typing import Literal

import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps, UnidentifiedImageError

from kinestream.arrays import ImageArray
from kinestream.errors import InputError
from kinestream_schemas.limits import MAX_FRAME_PIXELS

SIDE = 320  # what is published, stored and looked at has no longer side than this
QUALITY = 90

Mode = Literal["L", "RGB"]  # gray, or color


def fitted(width: int, height: int, side: int = SIDE) -> tuple[int, int]:
    """
    >>> fitted(3840, 2160), fitted(48, 64)
    ((320, 180), (48, 64))
    """
    scale = min(side / max(width, height), 1.0)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def checked(picture: ImageArray) -> ImageArray:
    picture = np.asarray(picture)
    if picture.dtype != np.uint8 or picture.ndim < 2 or picture.shape[2:] not in ((), (3,)) or not picture.size:
        raise InputError(f"a frame is a uint8 array of (height, width[, 3]), not {picture.dtype} of {picture.shape}")
    return picture


def encode(picture: ImageArray) -> bytes:
    """A downsized JPEG of RGB or gray pixels."""
    _downsized(Pillow.fromarray(checked(picture)), SIDE).save(file := BytesIO(), "JPEG", quality=QUALITY)
    return file.getvalue()


def decode(data: bytes, mode: Mode = "L", side: int = SIDE) -> ImageArray:
    """Upright and downsized. The size in its header is checked before any pixel is read."""
    try:
        with Pillow.open(BytesIO(data), formats=("JPEG", "PNG")) as file:
            if file.width * file.height > MAX_FRAME_PIXELS:
                raise Pillow.DecompressionBombError
            file.draft(mode, fitted(*file.size, side))  # a JPEG skips what would be thrown away
            ImageOps.exif_transpose(file, in_place=True)
            image = file.point(lambda level: level / 256) if file.mode == "I;16" else file
            return np.asarray(_downsized(image if image.mode == mode else image.convert(mode), side))
    except Pillow.DecompressionBombError:
        raise InputError(f"the frame has more than {MAX_FRAME_PIXELS:,} pixels; downsize it") from None
    except UnidentifiedImageError:
        raise InputError("the frame is not a JPEG or PNG image; send the file's bytes as they are") from None
    except Exception as error:  # damage to a file comes out of Pillow as many kinds of error
        raise InputError(f"the frame is damaged: {error}") from error


def _downsized(image: Pillow.Image, side: int) -> Pillow.Image:
    return image.resize(fitted(*image.size, side), Pillow.Resampling.BOX) if max(image.size) > side else image
