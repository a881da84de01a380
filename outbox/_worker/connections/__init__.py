"""The connections of the worker itself, and those that it lends to consumers and jobs."""
