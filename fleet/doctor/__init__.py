"""Checks the settings and the providers, and says how to mend what is wrong. It changes nothing."""
