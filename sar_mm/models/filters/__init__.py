"""Image features that need no training. Nothing here imports mmpretrain, mmdet or timm."""
