"""Values, ops and trees as plain data. Nothing here does I/O."""
