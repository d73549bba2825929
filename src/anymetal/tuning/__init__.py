"""Searches for the fastest settings of a job."""
