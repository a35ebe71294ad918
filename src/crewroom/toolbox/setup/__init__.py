"""Setting an agent client up on the bridge, undoing that, and finding what is wrong with it."""
