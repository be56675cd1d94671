"""The error that a person is meant to read."""


class Refusal(Exception):
    """The request cannot be done. The message names the cause and what to do, in a line or two.

    The command line prints it without a traceback; the API and the link carry it to the caller.
    """
