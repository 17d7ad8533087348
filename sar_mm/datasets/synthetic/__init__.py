"""Scenes that sar-mm makes itself: composed from real chips, or simulated outright."""
