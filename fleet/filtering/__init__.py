"""The outbound filter in the controller: its records, and its route for the workspace."""
