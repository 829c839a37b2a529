"""The front page's live networks: two stored runs with their weights, and their way into the browser."""
