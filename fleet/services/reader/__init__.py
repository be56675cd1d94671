"""Any public page, as plain text."""
