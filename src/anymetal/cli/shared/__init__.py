"""What several verbs use: options, messages, progress and prompts."""
