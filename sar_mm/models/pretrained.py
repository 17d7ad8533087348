"""Pretrained weights in a model's config: loading them strictly, and leaving them out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn

from sar_mm.errors import ConfigError

_WEIGHT_KEYS = ('pretrained', 'checkpoint_path', 'pretrained_cfg', 'pretrained_cfg_overlay')


def without_downloads(config: Any) -> Any:
    """A model's config without its pretrained weights, for when saved ones will replace them."""
    if isinstance(config, Mapping):
        if config.get('type') == 'Pretrained':
            return None
        return {k: without_downloads(v) for k, v in config.items() if k not in _WEIGHT_KEYS}
    if isinstance(config, list):
        kept = [without_downloads(item) for item in config]
        return [
            new for new, old in zip(kept, config, strict=True) if new is not None or old is None
        ]
    return config


@contextmanager
def checked_pretrained_weights(model: nn.Module) -> Iterator[None]:
    """Make errors of what mmengine only logs while it loads each ``Pretrained`` init_cfg.

    Raises:
        ConfigError: A checkpoint cannot be read, or has none of its module's weights.
    """
    sources = []
    with ExitStack() as hooks:
        for module in model.modules():
            configs = getattr(module, 'init_cfg', None) or []
            for config in configs if isinstance(configs, list) else [configs]:
                if config.get('type') == 'Pretrained':
                    sources.append(config['checkpoint'])
                    hook = partial(_fit_checkpoint, config['checkpoint'])
                    hooks.enter_context(module.register_load_state_dict_pre_hook(hook))
        try:
            yield
        except OSError as error:
            if not sources:
                raise
            raise ConfigError(
                f'The pretrained weights {", ".join(sources)} could not be loaded ({error}). '
                "Download the file, and give its path as that init_cfg's `checkpoint`."
            ) from error


def _fit_checkpoint(
    source: str, module: nn.Module, saved: dict[str, Tensor], prefix: str, *_: Any
) -> None:
    own = module.state_dict(prefix=prefix)
    shared = own.keys() & saved.keys()
    for name in shared:
        # A first convolution that was trained on colour takes grey as the sum of its channels.
        if own[name].ndim == 4 and (own[name].shape[1], saved[name].shape[1]) == (1, 3):
            saved[name] = saved[name].sum(1, keepdim=True)
    if 2 * sum(own[name].shape == saved[name].shape for name in shared) <= max(len(shared), 1):
        raise ConfigError(
            f'The pretrained weights {source} are not those of this {type(module).__name__}: '
            "check the architecture, and the init_cfg's `prefix`."
        )
