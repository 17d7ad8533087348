import pytest

from sar_mm.apis.cli import build_parser, main
from tests.test_checkpoint import RELEASED


def test_a_repeated_option_adds_to_the_first():
    line = 'fit d --out m --classes a b --cfg-options x=1 --classes c --cfg-options y=[2,z]'
    arguments = build_parser().parse_args(line.split())
    assert (arguments.classes, arguments.options) == (['a', 'b', 'c'], dict(x=1, y=[2, 'z']))


@pytest.mark.parametrize(
    ('mistake', 'named'),
    [
        ('train_cfg.max_epochs 1', 'KEY=VALUE'),
        ('max_epochs=1', 'max_epochs would change nothing'),
        ('validaton=0.2', 'validaton'),
        ('train_cfg.max_epoch=1', 'max_epoch'),
        ('train_dataloader.batchsize=4', 'batchsize'),
        ('train_dataloader.batch_size=four', 'four'),
        ('train_dataloader.dataset.tiles=4', 'tiles'),
        ('optim_wrapper.optimizer.rate=1', 'rate'),
        ('steps.namer.miror=True', 'miror'),
        ('scaling.curv=log', 'curv'),
    ],
)
def test_a_mistyped_override_is_named_and_leaves_nothing(scenes, tmp_path, mistake, named):
    command = ['extend', RELEASED / 'detector-v1.pth', scenes, '--out', tmp_path / 'new.pth']
    with pytest.raises(SystemExit, match=f'^Error: .*{named}'):
        main([*map(str, command), '--cfg-options', *mistake.split()])
    assert not list(tmp_path.iterdir())
