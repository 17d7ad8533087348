"""Commands that measure the figures in the docs."""

# It must come before mmdet, which cannot be imported without its patches.
import sar_mm  # noqa: F401
