"""Prompt caches, measured by the counts of a conversation that grows. No verdict here rests on a timing."""
