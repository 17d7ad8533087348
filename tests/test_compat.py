import subprocess
import sys

import pytest
import torch

from sar_mm import compat
from sar_mm.engine import load_phases
from sar_mm.models import build_model
from sar_mm.models.building import without_downloads


def test_nms_works_and_other_operators_say_what_to_install():
    from mmcv.ops import nms, roi_align

    boxes = torch.tensor([[0, 0, 10, 10], [1, 1, 11, 11], [20, 20, 30, 30.0]])
    assert nms(boxes, torch.tensor([0.5, 0.9, 0.7]), 0.5)[1].tolist() == [1, 2]
    with pytest.raises(NotImplementedError, match='compiled mmcv'):
        roi_align(torch.ones(1, 1, 4, 4), torch.tensor([[0, 0, 0, 2, 2.0]]), 2)


def test_a_model_inherited_from_mmdet_builds_and_detects(tmp_path):
    config = tmp_path / 'mine.py'
    config.write_text("_base_ = ['mmdet::gfl/gfl_r50_fpn_1x_coco.py']\nphases = [['a', 'b', 'c']]")
    (phase,) = load_phases(config)
    model = build_model(without_downloads(phase.config['model']), phase.protocol).eval()
    with torch.no_grad():
        (found,) = model.detect(torch.randn(1, 1, 64, 64), 0.0)
    assert len(found.boxes) and set(found.labels.tolist()) <= {0, 1, 2}


def test_the_focal_loss_that_a_gpu_uses_needs_no_compiled_operator():
    from mmdet.models.losses import FocalLoss, focal_loss

    logits, labels = torch.randn(6, 3), torch.tensor([0, 1, 2, 3, 3, 1])
    on_gpu = focal_loss.sigmoid_focal_loss(logits, labels, None, gamma=2.0, alpha=0.25)
    torch.testing.assert_close(on_gpu, FocalLoss()(logits, labels))


def test_a_checkpointed_module_gets_gradients():
    from mmengine.runner.activation_checkpointing import turn_on_activation_checkpointing

    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 1))
    turn_on_activation_checkpointing(model, ['0'])
    model(torch.ones(1, 2)).sum().backward()
    assert model[0].weight.grad is not None


def test_a_stock_checkpoint_loads_safely(tmp_path):
    from mmengine.logging import HistoryBuffer

    stock = dict(state_dict=dict(w=torch.ones(2)), message_hub=HistoryBuffer([1.0], [1]))
    torch.save(stock, tmp_path / 'stock.pth')
    with compat.stock_checkpoints_allowed():
        loaded = torch.load(tmp_path / 'stock.pth', weights_only=True)
    assert loaded['state_dict']['w'].tolist() == [1, 1]


def test_a_missing_libgl_is_explained(tmp_path):
    (tmp_path / 'cv2.py').write_text("raise ImportError('libGL.so.1: cannot open shared object')")
    code = f'import sys; sys.path.insert(0, {str(tmp_path)!r}); import sar_mm, cv2'
    result = subprocess.run([sys.executable, '-c', code], capture_output=True, text=True)
    assert 'apt-get install libgl1' in result.stderr.splitlines()[-1]
