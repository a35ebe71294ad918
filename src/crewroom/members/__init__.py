"""Who is in the realm, how they prove it, and whether they are here."""
