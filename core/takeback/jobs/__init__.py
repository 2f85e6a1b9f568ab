"""The producer's side of the RQ queue. Importing `queue` imports RQ, which is slow."""
