"""Class-incremental recognition in SAR images."""
