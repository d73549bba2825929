"""Looks inside a launch: the profiler, the debugger, and models of devices."""
