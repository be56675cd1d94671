"""A stand-in for the part of Hetzner's Cloud API that the controller uses."""
