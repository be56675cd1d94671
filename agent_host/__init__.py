"""The daemon on an employee's computer.

Each sub-package with a `wiring` module is a part: `wiring.part` is found at start-up and given the
`Host`. The daemon runs as root, and trusts no path, link or process of the employee's.
"""
