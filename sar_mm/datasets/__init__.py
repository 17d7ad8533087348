"""Layouts to named samples, and a phase's view of them."""
