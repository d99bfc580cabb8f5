def said(fit, *codes):
    """The messages of a fit's findings, or of those with some codes."""
    return " ".join(x.message for x in fit.findings if not codes or x.code in codes)
