import numpy as np

from sar_mm.inference.tiling import Found, merge, place
from sar_mm.polygons import areas

SHIP = np.array([[0, 4], [4, 0], [64, 60], [60, 64]], float)


def tile(corners, window, extent=(400, 200)):
    corners = np.array(corners) - window[:2]
    count, boxes = len(corners), np.concatenate([corners.min(1), corners.max(1)], 1)
    scores, zeros = np.linspace(0.9, 0.8, count), np.zeros(count, int)
    return place(Found(boxes, scores, zeros, zeros, corners, boxes[:, :0]), window, extent, 80)


def test_ships_moored_side_by_side_stay_apart_and_count_once():
    ships = [SHIP + np.array([165, 50]), SHIP + np.array([170, 45])]
    found = merge([tile(ships, (0, 0, 240, 200)), tile(ships, (160, 0, 400, 200))], False)
    assert np.allclose(found.corners, ships)


def test_a_whole_box_from_a_reduced_pass_replaces_its_parts():
    whole = np.array([[100, 50], [380, 50], [380, 70], [100, 70]], float)
    parts = [tile([whole.clip(w[:2], w[2:])], w) for w in [(0, 0, 240, 200), (160, 0, 400, 200)]]
    for tiles in parts, [*parts, tile([whole], (0, 0, 400, 200))]:
        assert areas(merge(tiles, False).corners).tolist() == [280 * 20]
