"""The parts of the first migration, by the package whose tables they make."""
