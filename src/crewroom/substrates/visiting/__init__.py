"""What is the same for an agent on any chat system that is not a Crewroom realm."""
