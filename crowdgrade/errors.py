"""The one error that users are expected to meet."""


class InputError(ValueError):
    """A file, table or setting that cannot be used. The message names the cause and the remedy.

    Examples
    --------
    >>> import crowdgrade as cg
    >>> issubclass(cg.InputError, ValueError)
    True
    """
