"""Trees that live outside Redis."""
