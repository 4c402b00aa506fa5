"""A server, its administrator and enrolled devices."""
