"""The Django project: settings, URLs, and which workspace a request enters."""
