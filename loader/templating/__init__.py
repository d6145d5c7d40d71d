"""Strict Velocity templates with Flowman's predefined objects."""

from loader.templating.evaluator import TextValue, Undefined, Variables, is_template, render
from loader.templating.members import Members, to_text

__all__ = ["Members", "TextValue", "Undefined", "Variables", "is_template", "render", "to_text"]
