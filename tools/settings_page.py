"""Write docs/settings.md from the declaration of the settings."""

from pathlib import Path

from sar_mm.engine.settings import SETTINGS, Role

INTRODUCTION = """\
# Settings

This page lists every key of a config. [Configs and phases](configs.md) explains how to use them. \
`tools/settings_page.py` writes the page from `sar_mm/engine/settings.py`.

A key covers everything under it that has no row of its own. `*_dataloader` stands for the \
training, validation and test loaders. A stored key is written into the model file, and `extend` \
inherits it. Any other top-level name in a config is one of its own variables.
"""


def page() -> str:
    lines = [INTRODUCTION]
    for role in Role:
        lines += [f'## {role.name.capitalize()}', '', role.value, '']
        lines += ['| Key | Stored | Meaning |', '|---|---|---|']
        lines += [
            f'| `{key}` | {"yes" if setting.stored else "no"} | {setting.meaning} |'
            for key, setting in SETTINGS.items()
            if setting.role is role
        ]
        lines.append('')
    return '\n'.join(lines)


if __name__ == '__main__':
    (Path(__file__).parent.parent / 'docs/settings.md').write_text(page(), 'utf-8')
