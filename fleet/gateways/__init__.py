"""Each customer's gateway: its addresses, health and replacement."""
