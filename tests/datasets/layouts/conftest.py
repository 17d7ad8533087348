import json
import zlib

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio import warp


class Folder:
    """Writes a tiny data set. Images are 64 x 48 px, and boxes are (name, x1, y1, x2, y2)."""

    def __init__(self, root):
        self.root = root

    def write(self, name, content=''):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def images(self, *names):
        for name in names:
            pixels = np.random.default_rng(zlib.crc32(name.encode())).integers(0, 256, (48, 64))
            Image.fromarray(pixels.astype(np.uint8)).save(self.write(name))

    def geotiff(self, name, east=500_000):
        """In UTM zone 31 north, with 10 m pixels and its top left corner at `east`, 5,000,000."""
        profile = dict(width=64, height=48, count=1, dtype='uint8', crs='EPSG:32631')
        transform = rasterio.Affine(10, 0, east, 0, -10, 5_000_000)
        with rasterio.open(self.write(name), 'w', 'GTiff', transform=transform, **profile) as file:
            file.write(np.random.default_rng(east).integers(1, 256, (1, 48, 64), np.uint8))

    @staticmethod
    def feature(pixels, wgs84=True, **properties):
        """A polygon through pixels of `geotiff`."""
        xs, ys = zip(*((500_000 + 10 * x, 5_000_000 - 10 * y) for x, y in pixels), strict=True)
        if wgs84:
            xs, ys = warp.transform('EPSG:32631', 'EPSG:4326', xs, ys)
        ring = list(zip(xs, ys, strict=True))
        geometry = dict(type='Polygon', coordinates=[[*ring, ring[0]]])
        return dict(type='Feature', properties=properties, geometry=geometry)

    def json(self, name, /, **content):
        return self.write(name, json.dumps(content, ensure_ascii=False))

    def geojson(self, name, *features, **members):
        return self.json(name, type='FeatureCollection', **members, features=features)

    def strays(self):
        for folder in [self.root, *(path for path in self.root.rglob('*') if path.is_dir())]:
            for name in ('Thumbs.db', '.DS_Store', '._1.jpg', '._1.xml', '._1.txt', '._a.json'):
                self.write(folder / name, b'\0\5\x16\7')
            self.write(folder / '__MACOSX' / '1.jpg', b'\0\5\x16\7')

    @staticmethod
    def xml(*boxes, size=(64, 48)):
        objects = ''.join(
            f'<object><name>{name}</name><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>'
            f'<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n'
            for name, x1, y1, x2, y2 in boxes
        )
        stated = '<size><width>{}</width><height>{}</height></size>'.format(*size)
        return f'<annotation>\n{stated}\n{objects}</annotation>\n'

    def voc(self, scenes, under='.', decodable=True, **lists):
        for stem, boxes in scenes.items():
            self.write(f'{under}/Annotations/{stem}.xml', self.xml(*boxes))
            (self.images if decodable else self.write)(f'{under}/JPEGImages/{stem}.jpg')
        for part, stems in lists.items():
            self.write(f'{under}/ImageSets/Main/{part}.txt', '\n'.join(stems) + '\n')

    def coco(self, name, scenes, categories):
        boxes = [(index, *box) for index, boxes in enumerate(scenes.values()) for box in boxes]
        content = dict(
            images=[dict(id=i, file_name=n, width=64, height=48) for i, n in enumerate(scenes)],
            annotations=[
                dict(image_id=index, category_id=categories[label], bbox=[x, y, x2 - x, y2 - y])
                for index, label, x, y, x2, y2 in boxes
            ],
            categories=[dict(id=key, name=label) for label, key in categories.items()],
        )
        return self.write(name, json.dumps(content, ensure_ascii=False))


@pytest.fixture
def data(tmp_path):
    return Folder(tmp_path / '数据 集')
