"""Standing jobs that read sources and lay cards before a person."""
