"""Find the people in a prompt, and which of their attributes the user left open."""

from .counterparts import retype
from .reader import find_subjects
from .subject import Subject
from .tags import is_tag_prompt

__all__ = ["Subject", "find_subjects", "is_tag_prompt", "retype"]
