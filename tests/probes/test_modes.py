"""Every feature in every mode. A new feature or dialect joins these tests by being declared."""
