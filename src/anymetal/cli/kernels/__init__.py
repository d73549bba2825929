"""The verbs that take a user's kernel, job or suite."""
