"""Launches saved to a file, and compared between devices."""
