"""The former name of ``misreadings``, until the reader of pairs imports that."""

from crowdgrade.io.misreadings import Advice, checked

__all__ = ["Advice", "checked"]
