"""Files to pixels: readers, radiometry, tiles and map coordinates."""

from sar_mm.imagery.discovery import find_images
from sar_mm.imagery.formats import image_size
from sar_mm.imagery.loading import load_chip, load_image, read_amplitude
from sar_mm.imagery.radiometry import Scaling, preview
from sar_mm.imagery.raster import Window
from sar_mm.imagery.reading import UNITS, ImageryProfile, Reading
from sar_mm.imagery.scene import Scene
from sar_mm.imagery.survey import survey_imagery
from sar_mm.imagery.tiles import tile_windows

__all__ = [
    'UNITS',
    'ImageryProfile',
    'Reading',
    'Scaling',
    'Scene',
    'Window',
    'find_images',
    'image_size',
    'load_chip',
    'load_image',
    'preview',
    'read_amplitude',
    'survey_imagery',
    'tile_windows',
]
