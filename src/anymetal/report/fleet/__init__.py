"""What became of a verb on each host of a fleet."""
