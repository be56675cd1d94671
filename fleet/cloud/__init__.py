"""Hetzner Cloud: the request budget, and the resources that the fleet makes."""
