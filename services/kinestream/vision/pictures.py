"""Pictures to and from the bytes of a frame record."""

from io import BytesIO

import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps, UnidentifiedImageError

from kinestream.arrays import Pixels
from kinestream.errors import InputError
from kinestream_schemas.limits import MAX_FRAME_PIXELS

SIDE = 320  # what is published, stored and looked at has no longer side than this
QUALITY = 90


def fitted(width: int, height: int) -> tuple[int, int]:
    """
    >>> fitted(3840, 2160), fitted(48, 64)
    ((320, 180), (48, 64))
    """
    scale = min(SIDE / max(width, height), 1.0)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def encode(picture: Pixels) -> bytes:
    """A downsized JPEG of RGB or gray pixels."""
    picture = np.asarray(picture)
    if picture.dtype != np.uint8 or picture.ndim < 2 or picture.shape[2:] not in ((), (3,)) or not picture.size:
        raise InputError(f"a frame is a uint8 array of (height, width[, 3]), not {picture.dtype} of {picture.shape}")
    _downsized(Pillow.fromarray(picture)).save(file := BytesIO(), "JPEG", quality=QUALITY)
    return file.getvalue()


def decode_gray(data: bytes) -> Pixels:
    """(height, width), upright and downsized. The size in its header is checked before any pixel is read."""
    try:
        with Pillow.open(BytesIO(data), formats=("JPEG", "PNG")) as file:
            if file.width * file.height > MAX_FRAME_PIXELS:
                raise Pillow.DecompressionBombError
            file.draft("L", fitted(*file.size))  # a JPEG skips its color, and the detail that would be thrown away
            ImageOps.exif_transpose(file, in_place=True)
            image = file.point(lambda level: level / 256) if file.mode == "I;16" else file
            return np.asarray(_downsized(image if image.mode == "L" else image.convert("L")))
    except Pillow.DecompressionBombError:
        raise InputError(f"the frame has more than {MAX_FRAME_PIXELS:,} pixels; downsize it") from None
    except UnidentifiedImageError:
        raise InputError("the frame is not a JPEG or PNG image; send the file's bytes as they are") from None
    except Exception as error:  # damage to a file comes out of Pillow as many kinds of error
        raise InputError(f"the frame is damaged: {error}") from error


def _downsized(image: Pillow.Image) -> Pillow.Image:
    return image.resize(fitted(*image.size), Pillow.Resampling.BOX) if max(image.size) > SIDE else image
