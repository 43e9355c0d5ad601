"""Encodes pictures as the JPEG files that frame records carry, and decodes and validates the files that arrive.

It uses Pillow, so that a client can publish frames without loading OpenCV.
"""

from io import BytesIO
from typing import Literal

import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps, UnidentifiedImageError

from kinestream.arrays import ImageArray
from kinestream.errors import InputError
from kinestream.vision.levels import to_eight_bits, without_transparency
from kinestream_schemas.limits import MAX_FRAME_PIXELS

MAX_SIDE = 320  # Pictures are shrunk to this many pixels on the longer side to be published, stored or analyzed.
JPEG_QUALITY = 90  # The quality of the files that this module writes, on Pillow's scale.

ColorMode = Literal["L", "RGB"]  # Pillow's names for gray and for color.


def fitted_size(width: int, height: int, side: int = MAX_SIDE) -> tuple[int, int]:
    """The width and height of a picture once it is shrunk to fit in a square. It is never enlarged.

    >>> fitted_size(3840, 2160), fitted_size(48, 64)
    ((320, 180), (48, 64))
    """
    scale = min(side / max(width, height), 1.0)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def check_picture(picture: ImageArray) -> ImageArray:
    """Returns a user's picture as an array, or raises an InputError if it is not 8-bit gray or RGB."""
    picture = np.asarray(picture)
    if picture.dtype != np.uint8 or picture.ndim < 2 or picture.shape[2:] not in ((), (3,)) or not picture.size:
        raise InputError(f"a frame is a uint8 array of (height, width[, 3]), not {picture.dtype} of {picture.shape}")
    return picture


def encode_jpeg(picture: ImageArray) -> bytes:
    """Encodes an RGB or gray picture as a JPEG file, after shrinking it to `MAX_SIDE`."""
    _downsized(Pillow.fromarray(check_picture(picture)), MAX_SIDE).save(file := BytesIO(), "JPEG", quality=JPEG_QUALITY)
    return file.getvalue()


def decode_picture(data: bytes, mode: ColorMode = "L", side: int = MAX_SIDE) -> ImageArray:
    """Decodes a JPEG or PNG file, turns it upright by its EXIF orientation, and shrinks it to `side`.

    Raises an InputError for a bad file. The size in the header is checked before any pixel is read, so a small file
    cannot claim a huge amount of memory.
    """
    try:
        with Pillow.open(BytesIO(data), formats=("JPEG", "PNG")) as file:
            if file.width * file.height > MAX_FRAME_PIXELS:
                raise Pillow.DecompressionBombError
            file.draft(mode, fitted_size(*file.size, side))  # A JPEG can be decoded at a reduced size, which is faster.
            ImageOps.exif_transpose(file, in_place=True)
            image = _opaque_in_eight_bits(file)
            return np.asarray(_downsized(image if image.mode == mode else image.convert(mode), side))
    except Pillow.DecompressionBombError:
        raise InputError(f"the frame has more than {MAX_FRAME_PIXELS:,} pixels; downsize it") from None
    except UnidentifiedImageError:
        raise InputError("the frame is not a JPEG or PNG image; send the file's bytes as they are") from None
    except Exception as error:  # Pillow raises many kinds of error for a damaged file.
        raise InputError(f"the frame is damaged: {error}") from error


def _opaque_in_eight_bits(image: Pillow.Image) -> Pillow.Image:
    if image.mode == "I;16":
        return Pillow.fromarray(to_eight_bits(np.asarray(image)))
    if image.has_transparency_data and (rgba := np.asarray(image.convert("RGBA")))[..., 3].min() < 255:
        return Pillow.fromarray(without_transparency(rgba))
    return image


def _downsized(image: Pillow.Image, side: int) -> Pillow.Image:
    return image.resize(fitted_size(*image.size, side), Pillow.Resampling.BOX) if max(image.size) > side else image
