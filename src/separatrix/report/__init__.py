"""Results in, one HTML page out."""

RENDER = "separatrix.report.page:render"  # by name, as importing it loads Matplotlib
