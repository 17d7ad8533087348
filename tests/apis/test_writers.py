import numpy as np
import pytest
from rasterio.transform import Affine

from sar_mm.apis.writers import footprints
from tests.apis.test_predicting import write_tiff


@pytest.mark.parametrize('west', [178, -182])
def test_a_box_across_the_antimeridian_is_cut_in_two(tmp_path, west):
    # Each pixel to the east is one degree east and half a degree north.
    profile = dict(crs='EPSG:4326', transform=Affine(1, 0, west, 0.5, -1, 10))
    path = write_tiff(tmp_path / 'a.tif', np.ones((4, 4), 'uint8'), **profile)
    across, *touching = footprints(
        path, [dict(box=[x, 0, x2, 1]) for x, x2 in [(1, 4), (0, 2), (2, 4)]]
    )
    assert across == dict(
        type='MultiPolygon',
        coordinates=[
            [[[179, 10.5], [179, 9.5], [180, 10], [180, 11], [179, 10.5]]],
            [[[-180, 10], [-178, 11], [-178, 12], [-180, 11], [-180, 10]]],
        ],
    )
    assert [outline['coordinates'] for outline in touching] == [
        [[[178, 10], [178, 9], [180, 10], [180, 11], [178, 10]]],
        [[[-180, 11], [-180, 10], [-178, 11], [-178, 12], [-180, 11]]],
    ]
