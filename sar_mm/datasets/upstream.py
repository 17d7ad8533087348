"""Listing a stock mmdet or mmpretrain dataset as samples whose classes are names."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from sar_mm.datasets.samples import Box, Listing, Problem, Sample
from sar_mm.errors import ConfigError, DataError
from sar_mm.registry import find_type


def read_stock_dataset(config: Mapping[str, Any], root: Path) -> Listing:
    """The samples of a dataset such as ``mmdet.CocoDataset``, which reads its own annotations.

    Raises:
        ConfigError: The type is unknown, or it does not give files with named classes.
        DataError: Its annotations or folders cannot be read.
    """
    options = dict(config)
    name = str(options.pop('type', None))
    package = name.partition('.')[0]
    kind = find_type(name, ['DATASETS'], package) if package in ('mmdet', 'mmpretrain') else None
    if kind is None:
        raise ConfigError(f'{name} is not a dataset of mmdet or mmpretrain.')
    try:
        if any(base.__name__ == 'CocoDataset' for base in kind.__mro__):
            # It numbers the classes in the file's order, whatever the order of their names here.
            categories = json.loads((root / options['ann_file']).read_bytes())['categories']
            options['metainfo'] = dict(classes=[category['name'] for category in categories])
        # pycocotools prints its progress.
        with redirect_stdout(io.StringIO()):
            dataset = kind(**options, data_root=str(root), serialize_data=False)
    except (OSError, RuntimeError, KeyError, json.JSONDecodeError) as error:
        where = root / options.get('ann_file', '')
        raise DataError(f'{where} cannot be read as {name}: {error!r}') from error
    classes, listing = dataset.metainfo.get('classes'), Listing()
    if not classes or not all('img_path' in info for info in dataset.data_list):
        raise ConfigError(f'{name} must list image files, and name its classes in metainfo.')
    for info in dataset.data_list:
        path = Path(info['img_path'])
        key = (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
        if 'instances' in info:
            boxes = tuple(
                Box(classes[box['bbox_label']], *box['bbox'], bool(box['ignore_flag']))  # type: ignore
                for box in info['instances']
            )
            sample = Sample(key, path, boxes=boxes, size=(info['width'], info['height']))
        else:
            sample = Sample(key, path, label=classes[int(info['gt_label'])])
        if path.is_file():
            listing.samples.append(sample)
        else:
            names = tuple(dict.fromkeys(sample.names))
            listing.problems.append(
                Problem(path, 'the image is missing.', True, 'missing-image', names)
            )
    return listing
