"""A customer's gateway: DNS, TLS and HTTP judged by name, and records of their use."""
