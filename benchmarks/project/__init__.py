"""A small Django project, with every setting at its default. The peers run its handlers too."""
