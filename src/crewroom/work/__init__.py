"""Whatever is to be done: one state machine, and one claim."""
