"""The report's pictures of an array."""

import base64
import io
from xml.etree.ElementTree import Element

import numpy as np
import pytest
from PIL import Image

from anymetal.report.pages import array_views


@pytest.mark.parametrize(
    "values, ends, shades",
    [
        (np.float32([0, 0.2, 0.4, 9]), "0 is black, 1 is white", [0, 51, 102, 255]),
        (np.uint8([0, 1, 2, 3]), "0 is black, 255 is white", [0, 1, 2, 3]),
        (np.float32([10, 20, 40, 50]), "0 is black, 50 is white", [51, 102, 204, 255]),
        (np.float32([-50, -40, -20, -10]), "-50 is black, 0 is white", [0, 51, 153, 204]),
        (np.int8([-4, -3, -1, 1]), "-4 is black, 1 is white", [0, 51, 153, 255]),
    ],
)
def test_the_image_has_the_range_of_pixels_unless_most_values_would_be_clipped(values, ends, shades):
    array_views.draw(parent := Element("div"), values)
    picture = parent.findall(".//img")[-1]
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(picture.get("src").partition(",")[2]))))
    assert (picture.get("alt"), pixels.ravel().tolist()) == (f"Image: {ends}", shades)
