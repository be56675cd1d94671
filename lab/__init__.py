"""A local cloud, and local stand-ins for the outside services."""
