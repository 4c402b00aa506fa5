"""A scripted model, served on loopback."""
