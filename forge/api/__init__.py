"""The REST API under /api/v3. Views parse, call one service, and render."""
