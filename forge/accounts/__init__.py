"""Users, their tokens, and the names that they share with organizations."""
