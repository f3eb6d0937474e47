"""How the commands word and lay out what they print."""
