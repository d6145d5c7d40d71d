"""Strict Velocity templates with Flowman's predefined objects."""

from loader.templating.evaluator import TextValue, Undefined, Variables, is_template, render, render_marked
from loader.templating.members import Members, to_text

__all__ = ["Members", "TextValue", "Undefined", "Variables", "is_template", "render", "render_marked", "to_text"]
