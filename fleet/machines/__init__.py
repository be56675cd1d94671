"""Computers, gateways and helpers: making them, their link, retiring them."""
