"""How a method does on rows that it has not seen."""
