"""What a command has to say, as one value; how it is printed; the folder that it is written to."""

from cbjax.report.folder import OutputFolder
from cbjax.report.parts import Note, Picture, Report, Section, Verbatim
from cbjax.report.printing import show

__all__ = ["Note", "OutputFolder", "Picture", "Report", "Section", "Verbatim", "show"]
