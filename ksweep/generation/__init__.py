"""From a task to a program: prompts, model servers, replies and extraction."""
