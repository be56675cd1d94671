"""Programs that run as the employee. The daemon believes none of their output but as its word.

A runner reads JSON lines on stdin (the opening, then messages) and writes events on stdout.
They start with every session, so they import only the standard library, or Hermes's environment.
"""
