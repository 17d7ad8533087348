"""Shipped configs, shrunk until they train in a second or two."""

HFKR = 'hfkr/gfl-fast_msar_2+2.py'
BIC, SDDC = 'bic/resnet18_mstar_b2inc2.py', 'sddc/resnet18_mstar_b4inc1-5shot.py'
SARCNN = 'incsar/sarcnn_mstar_b4inc1.py'
CLOSED_FORM = 'recommended/classifier_mstar_b4inc1.py'
TWO_PHASES = [['ship', 'bridge'], ['oilcan', 'airplane']]
THREE_PHASES = [['ship', 'bridge'], ['oilcan'], ['airplane']]
#: The recommended detector on a small network from scratch, which needs no download.
SMALL_DETECTOR = {
    'model.trunk': dict(pretrained=False, frozen=(), options=dict(channels=(32, 32, 48, 48))),
    'model.width': 32,
    'model.later_width': 32,
    'model.refiner_width': 8,
    'model.verifier_width': 256,
    'model.recogniser_width': 512,
    'train_dataloader.batch_size': 8,
    'train_dataloader.dataset.crop': 64,
    'train_dataloader.dataset.max_crops': 128,
    'optim_wrapper.optimizer.lr': 1e-2,
    'param_scheduler.0.end': 3,
}

_VIT = dict(
    name='vit_tiny_patch16_224', pretrained=False, options=dict(img_size=32, depth=1, embed_dim=192)
)


def classifier_overrides(config, data):
    """Keeps each of the method's parts, and makes it small."""
    from sar_mm.engine import load_phases, shipped_config

    model = load_phases(shipped_config(config))[0].config['model']
    overrides = {
        'data_root': str(data),
        'sources': dict(_delete_=True, chips=dict(type='ClassFolders')),
        'phases': THREE_PHASES,
        'train_cfg.max_epochs': 1,
        'train_dataloader.batch_size': 8,
    }
    if model['type'] == 'KernelEnsemble':
        return {**overrides, 'model.widths': (512, 256, 512)}
    backbone = model['backbone']
    if backbone.get('name', '').startswith('resnet'):
        options = dict(layers=(1, 1, 1, 1), channels=(8, 8, 16, 16))
        overrides['model.backbone'] = dict(pretrained=False, options=options)
    elif backbone['type'] == 'TimmBackbone':
        overrides['model.backbone'] = _VIT
        for loader in ('train_dataloader', 'test_dataloader'):
            overrides[f'{loader}.dataset.pipeline'] = [
                dict(type='LoadSarImage'),
                dict(type='CentreCrop', size=32),
                dict(type='mmpretrain.PackInputs'),
            ]
    if backbone.get('cnn'):
        overrides['model.backbone.cnn.denoiser.epochs'] = 2
    if backbone.get('vit'):
        overrides['model.backbone.vit'] = dict(size=32, backbone=_VIT)
    if model.get('neck'):
        overrides['model.neck.layers'] = 1
    readout = model.get('readout') or {}
    if readout.get('projection'):
        overrides['model.readout.projection'] = 256
    return overrides


def detector_overrides(data):
    return {
        'data_root': str(data),
        'train_cfg.max_epochs': 1,
        'train_dataloader.dataset.unseen': 'drop',
    }


def _train(config, overrides, folder, stop_after=None, **options):
    from sar_mm.engine import load_phases, shipped_config, train

    phases = load_phases(shipped_config(config), overrides)[:stop_after]
    return train(phases, folder, quiet=True, **options)


def train_classifier(config, data, folder, overrides=None, **options):
    overrides = {**classifier_overrides(config, data), **(overrides or {})}
    return _train(config, overrides, folder, **options)


def train_detector(config, data, folder, overrides=None, **options):
    return _train(config, {**detector_overrides(data), **(overrides or {})}, folder, **options)


def weights_of(path):
    from sar_mm.checkpoint import ModelFile

    return ModelFile.load(path).weights


def assert_same_weights(first, second):
    import torch

    torch.testing.assert_close(weights_of(first), weights_of(second), rtol=0, atol=0)


def train(config, chips, scenes, folder, overrides=None, **options):
    """Three phases of any method."""
    if config in CLASSIFIERS:
        return train_classifier(config, chips, folder, overrides, **options)
    small = SMALL_DETECTOR if config.startswith('recommended') else {}
    data = dict(sources=dict(_delete_=True, msar=dict(type='MSAR')), phases=THREE_PHASES)
    keep = {'train_dataloader.dataset.unseen': 'background'}
    return train_detector(
        config, scenes, folder, {**small, **data, **keep, **(overrides or {})}, **options
    )


#: One config of each shipped method.
CLASSIFIERS = [
    *(
        f'incsar/{name}_mstar_b4inc1.py'
        for name in ('sarcnn', 'incsar', 'incsar-lite', 'incsar-latt')
    ),
    'bic/resnet18_mstar_b2inc2.py',
    'sddc/resnet18_mstar_b4inc1-5shot.py',
    *(
        f'baselines/{name}-fast_mstar_b2inc2.py'
        for name in ('finetune', 'lwf', 'icarl', 'icarl-nme', 'lucir', 'wa', 'bic')
    ),
    *(f'baselines/{name}-fast_mstar_b4inc1.py' for name in ('simplecil', 'fecam', 'ranpac')),
    'baselines/alice-fast_mstar_b4inc1-5shot.py',
    'recommended/classifier_mstar_b4inc1.py',
]
DETECTORS = [
    HFKR,
    *(f'hfkr/{name}-fast_msar_2+2.py' for name in ('atss', 'fcos', 'retinanet')),
    *(
        f'baselines/{name}-fast_composed_2+2.py'
        for name in ('finetune', 'lwf', 'erd', 'sid', 'rilod')
    ),
    'recommended/detector_msar_2+2.py',
]
