"""Effects outside the realm: proposed by anyone, approved by a person, done once."""
