"""What the `bench` room measured, as text, JSON and CSV."""
