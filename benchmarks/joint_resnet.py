"""A ResNet-18 fine-tuned on all classes at once, on the folds that `benchmarks.chips` scores.

It uses timm and torch alone. Its settings are common ones, and were not tuned.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.transforms.v2 import functional as transforms

from benchmarks.chip_rows import Chips, accuracy_by_class, folds
from benchmarks.chips import SHIPS
from benchmarks.common import benchmark_parser, hardware
from sar_mm.allocator import keep_freed_memory
from sar_mm.datasets.layouts import build_layout
from sar_mm.imagery import read_amplitude
from sar_mm.protocol import class_key

SIDE, BATCH, SHIFT = 96, 32, 6


def read_chips(folder: Path, layout: str, crop: int) -> Chips:
    """Chips whose one tensor of rows holds the log-scaled central ``crop`` pixels, resized."""
    samples, images = build_layout(dict(type=layout)).read(folder, 'all').samples, []
    for sample in samples:
        amplitude = torch.tensor(read_amplitude(sample.path)).float()[None]
        centre = transforms.center_crop((amplitude / amplitude.mean()).log1p(), [crop])
        images.append(2 * transforms.resize(centre, [SIDE]) - 1)
    names = [class_key(sample.names[0]) for sample in samples]
    groups = [sample.group or sample.id for sample in samples]
    return Chips([torch.stack(images)], np.array(names), np.array(groups))


def fine_tuned(chips: Chips, steps: int, device: str) -> Any:
    """Each class is drawn equally often, since the score is a mean over classes."""
    torch.manual_seed(0)
    labels = torch.tensor(np.searchsorted(chips.classes, chips.names))
    model: Any = timm.create_model(
        'resnet18.tv_in1k', pretrained=True, in_chans=1, num_classes=len(chips.classes)
    )
    model.to(device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-4, steps, pct_start=0.1)
    for batch in torch.multinomial(1 / labels.bincount()[labels], steps * BATCH, True).split(BATCH):
        images = torch.stack([_altered(image) for image in chips.rows[0][batch]])
        scores = model(images.to(device))
        F.cross_entropy(scores, labels[batch].to(device), label_smoothing=0.1).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return model.eval()


def _altered(image: Tensor) -> Tensor:
    top, left = torch.randint(-SHIFT, SHIFT + 1, (2,)).tolist()
    flips = [axis for axis in (1, 2) if torch.rand(()) < 0.5]
    return transforms.crop(image, top, left, SIDE, SIDE).flip(flips)


def cross_validated(chips: Chips, steps: int) -> float:
    device, right, names = 'cuda' if torch.cuda.is_available() else 'cpu', [], []
    for train, held in folds(chips, 5):
        model = fine_tuned(train, steps, device)
        with torch.no_grad():
            labels = torch.cat([model(x.to(device)).argmax(1) for x in held.rows[0].split(BATCH)])
        right.append(np.array(train.classes)[labels.cpu().numpy()] == held.names)
        names.append(held.names)
    scored = Chips([], np.concatenate(names), chips.groups)
    return float(np.mean(list(accuracy_by_class(np.concatenate(right), scored).values())))


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument('--steps', type=int, default=250, help=f'of {BATCH} chips, for each fold')
    arguments = parser.parse_args()
    keep_freed_memory()
    for name, chips in {
        'SAR-ACD': read_chips(arguments.data / 'sar-acd', 'SARACD', 128),
        'FUSAR': read_chips(arguments.data / 'fusar', 'ClassFolders', 256).of(SHIPS),
    }.items():
        mean = cross_validated(chips, arguments.steps)
        print(f'{name}, five-fold: {mean:.1f}% mean per class; {hardware()}', flush=True)


if __name__ == '__main__':
    main()
