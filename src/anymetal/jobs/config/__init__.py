"""The `logging` and `debug` sections of a job file, its images and its schema."""
