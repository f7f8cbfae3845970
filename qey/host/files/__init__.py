"""Writing the owner's files safely."""
