"""Leasing rows, fairly and within their limits."""
