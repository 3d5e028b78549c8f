"""For instructors: make the students' copies of labs, and grade what comes back. Needs nbgrader."""

from xfkit.course.grading import grade
from xfkit.course.sources import hand_out

__all__ = ["grade", "hand_out"]
