"""The one exception that users are meant to see."""


class InputError(ValueError):
    """Bad input. The message names the key, the cause and the mend; the command line exits with 2."""
