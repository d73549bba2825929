"""Analyses and transformations of the IR that every back end shares."""
