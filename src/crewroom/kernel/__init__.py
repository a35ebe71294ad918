"""What every other package stands on: errors, the clock, limits, the home and the vault."""
