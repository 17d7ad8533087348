"""Files to pixels: readers, radiometry, tiles and map coordinates."""

from sar_mm.imagery.discovery import find_images
from sar_mm.imagery.formats import image_size
from sar_mm.imagery.radiometry import Scaling, preview
from sar_mm.imagery.raster import Window
from sar_mm.imagery.scene import Scene, load_image, read_amplitude
from sar_mm.imagery.tiles import tile_windows

__all__ = [
    'Scaling',
    'Scene',
    'Window',
    'find_images',
    'image_size',
    'load_image',
    'preview',
    'read_amplitude',
    'tile_windows',
]
